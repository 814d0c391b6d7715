/* The kinds of value in Slurm's JSON. A path such as "time.user.seconds" makes the objects on its way.
 *
 * A value that has been put may be shared, and must not be changed. */
#pragma once

#include "lib/format/columns.h"
#include "lib/format/json.h"
#include "lib/model/record_flags.h"

/* Takes over the value. */
void put(json_t *object, const char *path, json_t *value);
void put_text(json_t *object, const char *path, const char *text);
void put_integer(json_t *object, const char *path, int64_t number);
void put_flag(json_t *object, const char *path, bool flag);
/* As {"set", "infinite", "number"}. */
void put_number(json_t *object, const char *path, int64_t number);
void put_number_if(json_t *object, const char *path, bool is_set, int64_t number);
/* Unset for 0, and infinite for UNLIMITED. */
void put_limit(json_t *object, const char *path, uint32_t limit);
/* Infinite if it is not set. */
void put_bound(json_t *object, const char *path, bool is_set, int64_t number);
void put_real_bound(json_t *object, const char *path, bool is_set, double number);
void put_list(json_t *object, const char *path, const char *text, const char *separators);
void put_flags(json_t *object, const char *path, const struct keywords *words, uint32_t flags);
/* From a wait status. */
void put_exit_code(json_t *object, const char *path, uint32_t status);

/* A text that one of the writers of fields gives. */
struct written {
    const char *path;
    field_writer *write;
};

void put_written(json_t *object, const struct written *texts, size_t count, const void *row);

/* A text of a record. */
struct text_member {
    const char *path;
    size_t offset;
};

void put_members(json_t *object, const struct text_member *texts, size_t count, const void *record);
/* "" for each of a comma-separated list of things that Berth does not have. */
void put_blanks(json_t *object, const char *paths);
