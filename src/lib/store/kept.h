/* kept: the scripts and environments that AccountingStoreFlags keeps for as long as their jobs are on record.
 *
 * Each is a Payload with only that part, in `payloads`, under a key above any job's id. The payloads of jobs in memory
 * are thus found without a walk through these, and each kind is purged as a range of its own. */
#pragma once

#include "lib/store/batch.h"

enum kept_part { KEPT_SCRIPT = 1, KEPT_ENVIRONMENT = 2 };

/* The id is that of a job, or of its array. */
static inline int64_t kept_key(enum kept_part part, uint32_t id)
{
    return ((int64_t)part << 32) + id;
}

/* Empty if the payload lacks that part. */
ProtobufCBinaryData kept_part_of(const Payload *payload, enum kept_part part);
void batch_keep_part(struct batch *batch, uint32_t id, const Payload *payload, enum kept_part part);
void batch_drop_kept(struct batch *batch, enum kept_part part, uint32_t first_id, uint32_t last_id);
