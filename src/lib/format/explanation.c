#include "lib/format/explanation.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/format/json.h"

static void write_sentence(struct buf *out, const char *lead, const char *text, bool capital)
{
    buf_puts(out, lead);
    size_t start = out->size;
    buf_puts_printable(out, text);
    if (capital && out->size > start)
        out->data[start] = (char)toupper((unsigned char)out->data[start]);
    buf_puts(out, ".\n");
}

static void write_suggestions(struct buf *out, const Explanation *explanation)
{
    if (explanation->n_suggestions)
        buf_printf(out, "\nCancelled and submitted again with %s, it would start now:\n",
                   explanation->n_suggestions > 1 ? "one of these" : "this");
    for (size_t i = 0; i < explanation->n_suggestions; i++) {
        SCOPED(buf, line);
        text_join(&line, (const char *const *)explanation->suggestions[i]->options,
                  explanation->suggestions[i]->n_options, " ");
        buf_puts(out, "  ");
        buf_puts_printable(out, buf_text(&line));
        buf_puts(out, "\n");
    }
}

void format_explanation(struct buf *out, const Explanation *explanation, bool colour)
{
    SCOPED(buf, heading);
    buf_printf(&heading, "Job %s (%s) %s.", explanation->job, explanation->name, explanation->summary);
    buf_puts(out, colour ? "\x1b[1m" : "");
    buf_puts_printable(out, heading.data);
    buf_puts(out, colour ? "\x1b[0m\n" : "\n");
    for (size_t i = 0; i < explanation->n_blockers; i++)
        write_sentence(out, "  - ", explanation->blockers[i]->text, false);
    for (size_t i = 0; i < explanation->n_details; i++)
        write_sentence(out, i ? "" : "\n", explanation->details[i], true);
    write_suggestions(out, explanation);
    for (size_t i = 0; i < explanation->n_unknowns; i++)
        write_sentence(out, i ? "  - " : "\nNot known:\n  - ", explanation->unknowns[i], false);
    if (explanation->n_log) {
        buf_puts(out, "\nThe end of ");
        buf_puts_printable(out, explanation->log_file);
        buf_puts(out, ":\n");
    }
    for (size_t i = 0; i < explanation->n_log; i++) {
        buf_puts(out, "  | ");
        buf_puts_printable(out, explanation->log[i]);
        buf_puts(out, "\n");
    }
}

static json_t *json_texts(char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_text(texts[i]));
    return array;
}

static json_t *describe_blockers(const Explanation *explanation)
{
    json_t *blockers = json_array();
    for (size_t i = 0; i < explanation->n_blockers; i++) {
        const Blocker *blocker = explanation->blockers[i];
        json_t *ids = json_array();
        for (size_t j = 0; j < blocker->n_held_by; j++)
            json_array_append_new(ids, json_integer(blocker->held_by[j]));
        json_array_append_new(blockers, json_pack("{sososo}", "resource", json_text(blocker->resource), "held_by", ids,
                                                  "message", json_text(blocker->text)));
    }
    return blockers;
}

void format_explanation_json(struct buf *out, const Explanation *explanation)
{
    json_t *object = json_object();
    json_t *changes = json_array();
    for (size_t i = 0; i < explanation->n_suggestions; i++)
        json_array_append_new(changes,
                              json_texts(explanation->suggestions[i]->options, explanation->suggestions[i]->n_options));
    json_object_set_new(object, "job", json_integer(explanation->job_id));
    json_object_set_new(object, "name", json_text(explanation->name));
    json_object_set_new(object, "user", json_text(explanation->user));
    json_object_set_new(object, "state", json_text(explanation->state));
    json_object_set_new(object, "reason", json_text(explanation->reason));
    json_object_set_new(object, "summary", json_text(explanation->summary));
    json_object_set_new(object, "blockers", describe_blockers(explanation));
    json_object_set_new(object, "expected_start",
                        json_count_if(explanation->expected_start, (uint64_t)explanation->expected_start));
    json_object_set_new(object, "would_start_with", changes);
    json_object_set_new(object, "details", json_texts(explanation->details, explanation->n_details));
    json_object_set_new(object, "not_known", json_texts(explanation->unknowns, explanation->n_unknowns));
    json_object_set_new(object, "log_file", json_text_or_null(explanation->log_file));
    json_object_set_new(object, "log", json_texts(explanation->log, explanation->n_log));
    format_json(out, object);
}
