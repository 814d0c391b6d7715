/* Getting a batch job's script and environment, which are kept only in the store once they are there.
 *
 * All who want a payload while it is being read share that read. Those of a few arrays are then kept for the next
 * tasks. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

enum payload_state { PAYLOAD_AT_HAND, PAYLOAD_BEING_READ, PAYLOAD_UNREADABLE };

typedef void payload_waiter(struct controller *controller, uint32_t job_id);

struct payloads *payloads_new(void);
void payloads_free(struct payloads *payloads);

/* Has it read if need be, and NEWS_OF_PAYLOAD follows. `*payload` lasts until the next sweep, and is NULL if the
 * submission has none. The error is set if it is unreadable. */
enum payload_state payload_find(struct controller *controller, const struct submission *submission,
                                const Payload **payload, struct error *err);
/* For a job whose payload is being read. By the time of the call, the job may have left memory. */
void payload_await(struct controller *controller, const struct job *job, payload_waiter *waiter);
/* Drops what has been read, but for those few. Call when no request has news. A large one is kept only while more
 * jobs may start at once. */
void payloads_sweep(struct controller *controller, bool may_start_more);
