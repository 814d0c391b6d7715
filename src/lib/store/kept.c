#include "lib/store/kept.h"

ProtobufCBinaryData kept_part_of(const Payload *payload, enum kept_part part)
{
    if (part == KEPT_SCRIPT)
        return payload->script;
    return payload->inheritance ? payload->inheritance->environment : (ProtobufCBinaryData){0};
}

void batch_keep_part(struct batch *batch, uint32_t id, const Payload *payload, enum kept_part part)
{
    Payload kept = PAYLOAD__INIT;
    Inheritance inheritance = INHERITANCE__INIT;
    if (part == KEPT_SCRIPT) {
        kept.script = kept_part_of(payload, part);
    } else {
        inheritance.environment = kept_part_of(payload, part);
        kept.inheritance = &inheritance;
    }
    batch_add(batch,
              "INSERT INTO payloads (id, record) VALUES (:id, :record) ON CONFLICT (id) DO UPDATE SET record = :record",
              DB_VALUES(db_number("id", kept_key(part, id)), batch_record(batch, "record", &kept)));
}

void batch_drop_kept(struct batch *batch, enum kept_part part, uint32_t first_id, uint32_t last_id)
{
    batch_add(
        batch, "DELETE FROM payloads WHERE id BETWEEN :first_id AND :last_id",
        DB_VALUES(db_number("first_id", kept_key(part, first_id)), db_number("last_id", kept_key(part, last_id))));
}
