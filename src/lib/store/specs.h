/* The table of specs, as the modules that mend and purge it need it. */
#pragma once

#include "lib/store/batch.h"

/* Deletes the spec, unless a job or an attempt has it when its turn in the batch comes. */
void specs_drop_if_unused(struct batch *batch, int64_t spec_id);
/* The same for every spec from one id to another. */
void specs_drop_unused_between(struct batch *batch, int64_t first_id, int64_t last_id);
/* The highest that any row has or names, in case a spec has been deleted by hand. 0 if there is none, and if the query
 * fails. */
int64_t specs_read_last_id(struct query *query, struct db *db);
