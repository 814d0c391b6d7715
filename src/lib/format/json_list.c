#include "lib/format/json_list.h"

#include "lib/base/dates.h"
#include "lib/format/slurm_values.h"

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
    format_json_within(list->out, entry, 2);
}

void json_document_end(json_t *document, const char *cluster)
{
    put(document, "meta", meta_json(cluster));
    put(document, "errors", json_array());
    put(document, "warnings", json_array());
}

void json_list_end(struct json_list *list, const char *cluster)
{
    SCOPED(buf, text);
    json_t *rest = json_object();
    put_number(rest, "last_update", clock_wall_ms() / 1000);
    json_document_end(rest, cluster);
    format_json(&text, rest);
    buf_printf(list->out, "%s],%s", list->count ? "\n  " : "", text.data + strlen("{"));
}
