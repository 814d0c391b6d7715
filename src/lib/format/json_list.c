#include "lib/format/json_list.h"

#include "lib/base/dates.h"
#include "lib/format/slurm_values.h"

/* A line end in a text is written as an escape, so each real one begins a line of the layout. */
static void write_indented(struct buf *out, json_t *value, const char *indent)
{
    SCOPED(buf, text);
    format_json(&text, value);
    for (const char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        buf_add(out, line, (size_t)(end - line));
        buf_printf(out, "%s%s", end[1] ? "\n" : "", end[1] ? indent : "");
    }
}

static json_t *meta_json(const char *cluster)
{
    SCOPED(arena, arena);
    SCOPED(words, parts);
    json_t *meta = json_object();
    text_split(&arena, SLURM_VERSION, ".", &parts);
    put_blanks(meta, "plugin.type,plugin.name,plugin.accounting_storage");
    put_text(meta, "plugin.data_parser", "data_parser/v0.0.41");
    put_text(meta, "slurm.version.major", parts.items[0]);
    put_text(meta, "slurm.version.minor", parts.items[1]);
    put_text(meta, "slurm.version.micro", parts.items[2]);
    put_text(meta, "slurm.release", SLURM_VERSION);
    put_text(meta, "slurm.cluster", cluster);
    return meta;
}

struct json_list json_list_begin(struct buf *out, const char *key)
{
    buf_printf(out, "{\n  \"%s\": [", key);
    return (struct json_list){out};
}

void json_list_add(struct json_list *list, json_t *entry)
{
    buf_puts(list->out, list->count++ ? ",\n    " : "\n    ");
    write_indented(list->out, entry, "    ");
}

void json_list_end(struct json_list *list, const char *cluster)
{
    SCOPED(buf, text);
    json_t *rest = json_object();
    put_number(rest, "last_update", clock_wall_ms() / 1000);
    put(rest, "meta", meta_json(cluster));
    put(rest, "errors", json_array());
    put(rest, "warnings", json_array());
    format_json(&text, rest);
    buf_printf(list->out, "%s],%s", list->count ? "\n  " : "", text.data + strlen("{"));
}
