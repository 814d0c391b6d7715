#include "lib/store/db/statement.h"

#include "lib/base/buf.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz_"

static size_t number_parameter(struct statement *statement, const char *name, size_t length)
{
    struct words *known = &statement->parameters;
    const char *copy = arena_copy(&statement->arena, name, length);
    for (size_t i = 0; i < known->count; i++)
        if (streq(known->items[i], copy))
            return i + 1;
    assert(known->count < MAX_PARAMETERS);
    VEC_PUSH(known, copy);
    return known->count;
}

/* How much at the start of `sql` is no parameter: a quoted string, PostgreSQL's "::", or other text. */
static size_t measure_plain(const char *sql)
{
    if (*sql == '\'') {
        const char *closing = strchr(sql + 1, '\'');
        assert(closing);
        return (size_t)(closing - sql) + 1;
    }
    if (sql[0] == ':' && sql[1] == ':')
        return 2;
    return strcspn(sql, "':");
}

struct statement *statement_new(const char *sql, char mark)
{
    SCOPED(buf, numbered);
    struct statement *statement = xcalloc(1, sizeof(*statement));
    while (*sql) {
        size_t plain = measure_plain(sql);
        if (plain) {
            buf_add(&numbered, sql, plain);
            sql += plain;
            continue;
        }
        const char *name = sql + 1;
        size_t length = strspn(name, NAME_CHARACTERS);
        assert(length);
        buf_printf(&numbered, "%c%zu", mark, number_parameter(statement, name, length));
        sql = name + length;
    }
    statement->sql = arena_strdup(&statement->arena, buf_text(&numbered));
    return statement;
}

void statement_free(struct statement *statement)
{
    words_done(&statement->parameters);
    words_done(&statement->columns);
    arena_done(&statement->arena);
    free(statement);
}

void statement_arrange(const struct statement *statement, struct db_values values, struct arguments *arguments)
{
    arguments->count = statement->parameters.count;
    assert(values.count >= arguments->count);
    for (size_t i = 0; i < arguments->count; i++) {
        /* Values are mostly given in the parameters' order, so the search begins there. */
        size_t at = i;
        while (!streq(values.items[at].parameter, statement->parameters.items[i])) {
            at = (at + 1) % values.count;
            assert(at != i);
        }
        arguments->items[i] = &values.items[at];
    }
}

int statement_find_column(const struct statement *statement, const char *name)
{
    for (size_t i = 0;; i++) {
        assert(i < statement->columns.count);
        if (streq(statement->columns.items[i], name))
            return (int)i;
    }
}
