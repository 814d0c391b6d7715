/* The records of which a cluster has one: Accounts, Reservations, Network and Recovery. Each is stored under the name
 * of its type, so those names never change. batch_put_document() writes them. */
#pragma once

#include "lib/store/db/db.h"

/* Leaves the query on the document's row, whose column is `record`. False if there is none, or if the query fails. */
bool document_find(struct query *query, struct db *db, const ProtobufCMessageDescriptor *type);

/* Sets `*record` to a heap record, or to NULL if there is none. Fails if the database cannot be read, and (with
 * ERR_STORE_DAMAGED) if the record is damaged. */
bool document_read(struct db *db, const ProtobufCMessageDescriptor *type, void **record, struct error *err);
