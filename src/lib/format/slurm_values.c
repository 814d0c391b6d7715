#include "lib/format/slurm_values.h"

#include <sys/wait.h>

#include "lib/base/dates.h"

void put(json_t *object, const char *path, json_t *value)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        size_t size = (size_t)(dot - path);
        if (!json_object_getn(object, path, size))
            json_object_setn_new(object, path, size, json_object());
        object = json_object_getn(object, path, size);
    }
    json_object_set_new(object, path, value);
}

void put_text(json_t *object, const char *path, const char *text)
{
    put(object, path, json_text(text));
}

void put_integer(json_t *object, const char *path, int64_t number)
{
    put(object, path, json_integer(number));
}

void put_flag(json_t *object, const char *path, bool flag)
{
    put(object, path, json_boolean(flag));
}

static json_t *number_json(bool is_set, bool is_infinite, int64_t number)
{
    return json_pack("{sb sb sI}", "set", is_set, "infinite", is_infinite, "number", (json_int_t)(is_set ? number : 0));
}

void put_number(json_t *object, const char *path, int64_t number)
{
    put_number_if(object, path, true, number);
}

void put_number_if(json_t *object, const char *path, bool is_set, int64_t number)
{
    put(object, path, number_json(is_set, false, number));
}

void put_limit(json_t *object, const char *path, uint32_t limit)
{
    put(object, path, number_json(limit && limit != UNLIMITED, limit == UNLIMITED, limit));
}

void put_list(json_t *object, const char *path, const char *text, const char *separators)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    json_t *list = json_array();
    text_split(&arena, text, separators, &entries);
    VEC_EACH (entry, &entries)
        json_array_append_new(list, json_text(*entry));
    put(object, path, list);
}

void put_flags(json_t *object, const char *path, const struct keywords *words, uint32_t flags)
{
    SCOPED(arena, arena);
    put_list(object, path, flags_text(&arena, words, flags), ",");
}

void put_exit_code(json_t *object, const char *path, uint32_t status)
{
    json_t *code = json_object();
    bool signalled = WIFSIGNALED(status);
    put_list(code, "status", signalled ? "SIGNALED" : status ? "ERROR" : "SUCCESS", ",");
    put_number_if(code, "return_code", !signalled, WEXITSTATUS(status));
    put_number_if(code, "signal.id", signalled, WTERMSIG(status));
    put_text(code, "signal.name", signalled ? text_or(sigabbrev_np(WTERMSIG(status)), "") : "");
    put(object, path, code);
}

void put_written(json_t *object, const struct written *texts, size_t count, const void *row)
{
    for (const struct written *text = texts; text < texts + count; text++) {
        SCOPED(buf, value);
        text->write(&value, &(struct field){0}, row);
        put_text(object, text->path, buf_text(&value));
    }
}

void put_members(json_t *object, const struct member *texts, size_t count, const void *record)
{
    for (const struct member *text = texts; text < texts + count; text++)
        put_text(object, text->path, *(char *const *)((const char *)record + text->offset));
}

void put_blanks(json_t *object, const char *paths)
{
    SCOPED(arena, arena);
    SCOPED(words, each);
    text_split(&arena, paths, ",", &each);
    VEC_EACH (path, &each)
        put_text(object, *path, "");
}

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
