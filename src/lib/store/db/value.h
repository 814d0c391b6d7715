/* The values that fill a statement's parameters. Each has the name of the parameter that it is for:
 *
 *     db_change(db, "DELETE FROM meters WHERE name = :name", DB_VALUES(db_name("name", meter->name)));
 *
 * A value borrows its bytes. */
#pragma once

#include <assert.h>

#include "lib/base/util.h"

enum db_type {
    DB_NUMBER, /* 64 bits, signed */
    DB_NAME,   /* TEXT in SQLite; BYTEA in PostgreSQL, since a name need not be valid in the server's encoding */
    DB_BYTES,
};

struct db_value {
    const char *parameter; /* without its colon */
    enum db_type type;
    uint32_t size; /* of `bytes` */
    union {
        int64_t number;
        const void *bytes;
    };
};

struct db_values {
    const struct db_value *items;
    size_t count;
};

/* These last until the end of the enclosing block. */
#define DB_VALUES(...)                                                                                                 \
    ((struct db_values){.items = (const struct db_value[]){__VA_ARGS__},                                               \
                        .count = sizeof((const struct db_value[]){__VA_ARGS__}) / sizeof(struct db_value)})
#define DB_NO_VALUES ((struct db_values){0})

static inline struct db_value db_number(const char *parameter, int64_t number)
{
    return (struct db_value){.parameter = parameter, .type = DB_NUMBER, .number = number};
}

/* `bytes` is not NULL, even if there are none. */
static inline struct db_value db_bytes(const char *parameter, const void *bytes, size_t size)
{
    assert(bytes);
    return (struct db_value){.parameter = parameter, .type = DB_BYTES, .size = (uint32_t)size, .bytes = bytes};
}

static inline struct db_value db_name(const char *parameter, const char *name)
{
    return (struct db_value){.parameter = parameter, .type = DB_NAME, .size = (uint32_t)strlen(name), .bytes = name};
}
