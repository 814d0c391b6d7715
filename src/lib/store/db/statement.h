/* An SQL statement whose parameters have names, such as :job_id.
 *
 * PostgreSQL has only numbered parameters, so the names are numbered here, for both databases alike, and values are
 * put in that order. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/vec.h"
#include "lib/store/db/value.h"

enum { MAX_PARAMETERS = 8 };

struct statement {
    struct arena arena;
    const char *sql;         /* with numbers in place of the names */
    struct words parameters; /* the name of parameter 1, 2... */
    struct words columns;    /* of its result; known once it has been run as a query */
    bool is_running;         /* a query is reading its rows */
    void *prepared;          /* the driver's */
};

/* `mark` is what the database writes before a parameter's number. */
struct statement *statement_new(const char *sql, char mark);
/* The driver must have let go of `prepared`. */
void statement_free(struct statement *statement);

/* The value of parameter 1, 2... */
struct arguments {
    const struct db_value *items[MAX_PARAMETERS];
    size_t count;
};

/* There must be a value for each parameter. */
void statement_arrange(const struct statement *statement, struct db_values values, struct arguments *arguments);
/* The result must have a column of that name. */
int statement_find_column(const struct statement *statement, const char *name);
