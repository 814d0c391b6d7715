#include "cmd/accounting/sacct_kept.h"

#include <unistd.h>

#include "cmd/common/commands.h"

enum { RULE_WIDTH = 80 };

/* Empty if there is none that the caller may see. False only if the controller could not say. */
static bool fetch(struct client *client, const Job *job, bool environment, ProtobufCBinaryData *text, struct error *err)
{
    ReadKept request = READ_KEPT__INIT;
    JobRef ref = JOB_REF__INIT;
    request.job_id = job->array_id ? job->array_id : job->id;
    request.environment = environment;
    ref.id = job->id;
    const Message *answer = client_call(client, MESSAGE(READ_KEPT, read_kept, &request), MESSAGE__BODY_SCRIPT, err);
    bool is_known = answer || err->code == ERR_ACCESS_DENIED;
    if (!environment && !client->lost && !(answer && answer->script.len))
        answer = client_call(client, MESSAGE(GET_SCRIPT, get_script, &ref), MESSAGE__BODY_SCRIPT, err);
    *text = answer ? answer->script : (ProtobufCBinaryData){0};
    return !client->lost && (answer || is_known);
}

/* A terminal gets no control characters, and anything else the very bytes. */
static void add_text(struct buf *out, ProtobufCBinaryData text, bool environment)
{
    SCOPED(buf, lines);
    if (!text.len) {
        buf_puts(out, "NONE\n");
        return;
    }
    buf_add(&lines, text.data, text.len);
    for (size_t i = 0; environment && i < lines.size; i++)
        if (!lines.data[i])
            lines.data[i] = '\n';
    if (lines.data[lines.size - 1] != '\n')
        buf_puts(&lines, "\n");
    if (isatty(STDOUT_FILENO))
        buf_add_plain(out, lines.data, lines.size);
    else
        buf_add(out, lines.data, lines.size);
}

static void add_heading(struct buf *out, const Job *job, bool environment)
{
    buf_puts(out, environment ? "Environment used for " : "Batch Script for ");
    job_format_id(out, job);
    buf_puts(out, environment ? " (must be batch to display)\n" : "\n");
    buf_fill(out, '-', RULE_WIDTH);
    buf_puts(out, "\n");
}

int sacct_print_kept(struct client *client, ListHistory *request, bool environments,
                     const struct report_options *options)
{
    SCOPED(buf, out);
    SCOPED(job_listing, listing);
    struct error err;
    ProtobufCBinaryData text = {0};
    uint32_t fetched_array = 0;
    if (!client_list(client, MESSAGE(LIST_HISTORY, list_history, request), &listing, &err))
        return say_error(NULL, &err);
    VEC_EACH (info, &listing.jobs) {
        const Job *job = (*info)->job;
        if ((!job->array_id || job->array_id != fetched_array) && !fetch(client, job, environments, &text, &err))
            return say_error(NULL, &err);
        fetched_array = job->array_id;
        if (!options->no_header)
            add_heading(&out, job, environments);
        add_text(&out, text, environments);
        print(&out);
    }
    return 0;
}
