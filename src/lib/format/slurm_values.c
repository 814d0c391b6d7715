#include "lib/format/slurm_values.h"

#include <assert.h>
#include <sys/wait.h>

#include "lib/base/units.h"

void put(json_t *object, const char *path, json_t *value)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        char key[64] = {0};
        assert((size_t)(dot - path) < sizeof(key));
        memcpy(key, path, (size_t)(dot - path));
        if (!json_object_get(object, key))
            json_object_set_new_nocheck(object, key, json_object());
        object = json_object_get(object, key);
    }
    json_object_set_new_nocheck(object, path, value);
}

void put_text(json_t *object, const char *path, const char *text)
{
    static json_t *empty;
    if (!empty)
        empty = json_string("");
    put(object, path, *text ? json_text(text) : json_incref(empty));
}

void put_integer(json_t *object, const char *path, int64_t number)
{
    put(object, path, json_integer(number));
}

void put_flag(json_t *object, const char *path, bool flag)
{
    put(object, path, json_boolean(flag));
}

/* Most of a listing's values are of this kind, and few of them differ, so the recent ones are shared. */
static json_t *number_json(bool is_set, bool is_infinite, int64_t number)
{
    static struct {
        json_t *value;
        int64_t number;
    } recent[251], unset[2];
    __typeof__(*recent) *known = is_set ? &recent[(uint64_t)number % COUNT(recent)] : &unset[is_infinite];
    if (!is_set)
        number = 0;
    if (!known->value || known->number != number) {
        json_decref(known->value);
        known->value = json_pack("{sb sb sI}", "set", is_set, "infinite", is_infinite, "number", (json_int_t)number);
        known->number = number;
    }
    return json_incref(known->value);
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

void put_bound(json_t *object, const char *path, bool is_set, int64_t number)
{
    put(object, path, number_json(is_set, !is_set, number));
}

void put_real_bound(json_t *object, const char *path, bool is_set, double number)
{
    put(object, path, json_pack("{sb sb sf}", "set", is_set, "infinite", !is_set, "number", is_set ? number : 0.0));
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
    const char *outcome = status ? "ERROR" : "SUCCESS";
    put_list(code, "status", signalled ? "SIGNALED" : outcome, ",");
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

void put_members(json_t *object, const struct text_member *texts, size_t count, const void *record)
{
    for (const struct text_member *text = texts; text < texts + count; text++)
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
