/* Finding sacctmgr's transactions, which are documents whose names are in the order of their ids. */
#pragma once

#include "lib/store/batch.h"

/* Begins a query for the name and record of the next few after that id, in order. */
void transactions_find(struct query *query, struct db *db, uint32_t after, int64_t most, struct arena *arena);
/* Of the query's row. */
uint32_t transaction_id_of_row(const struct query *query);
/* The highest id of any; 0 if there is none, and if the query fails. */
uint32_t transactions_last_id(struct query *query, struct db *db, struct arena *arena);
