#include "lib/store/documents.h"

bool document_find(struct query *query, struct db *db, const ProtobufCMessageDescriptor *type)
{
    query_begin(query, db, "SELECT record FROM documents WHERE name = :name", DB_VALUES(db_name("name", type->name)));
    return query_next(query);
}

bool document_read(struct db *db, const ProtobufCMessageDescriptor *type, void **record, struct error *err)
{
    SCOPED(query, query);
    *record = NULL;
    if (!document_find(&query, db, type))
        return query_check(&query, err);
    *record = query_record(&query, "record", type, NULL);
    if (*record)
        return true;
    error_set(err, "the cluster's %s record is damaged, and was left as it is", type->name);
    err->code = ERR_STORE_DAMAGED;
    error_hint(err, "restore a backup: to go on without that record would change who may do what");
    return false;
}
