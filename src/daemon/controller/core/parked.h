/* Requests that cannot be answered yet, such as an srun's wait for its job to start.
 *
 * A parked request names the news that it waits for. When that has come, the request goes through the gate again as if
 * it were new, and may be parked again. A peer has at most one. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

/* News is a job's id, or one of these. No job has any of these ids. */
#define NEWS_OF_NODES 0
#define NEWS_OF_PURGE UINT32_MAX
#define NEWS_OF_PASS (UINT32_MAX - 1)
#define NEWS_OF_RESHAPING (UINT32_MAX - 2)
#define NEWS_OF_ERRAND(address) ((uint64_t)1 << 63 | (address))
#define NEWS_OF_NAME(ticket) ((uint64_t)1 << 32 | (ticket))
#define NEWS_OF_PAYLOAD(id) ((uint64_t)1 << 61 | (id))
#define NEWS_OF_PAST(ticket) ((uint64_t)1 << 62 | (ticket))

/* What the gate keeps about a request from one try to the next. */
struct progress {
    int64_t came_us;
    bool passed_job_submit; /* job_submit.lua has had its say */
};

struct parked_requests *parked_requests_new(void);
void parked_requests_free(struct parked_requests *parked_requests);

/* Returns the peer's request, on the heap, or NULL. */
Message *peer_unpark(struct controller *controller, struct peer *peer);
/* Unparks it, to be tried. It lasts until parked_end_try(), and is not copied if it is parked again meanwhile. */
const Message *parked_begin_try(struct controller *controller, struct peer *peer);
void parked_end_try(struct controller *controller);
/* How many times a request has been parked. */
uint64_t parked_count(const struct controller *controller);
/* Keeps a copy of the request. */
void peer_park(struct controller *controller, struct peer *peer, const Message *request, uint64_t awaited);
/* The same, for a request that is to go on from where it was. The peer's next request must wait behind it. */
void peer_pause(struct controller *controller, struct peer *peer, const Message *request, uint64_t awaited,
                struct progress progress);
/* NULL unless the peer's request is paused. */
const struct progress *peer_progress(const struct peer *peer);

void parked_note_news(struct controller *controller, uint64_t news);
bool parked_has_news(const struct controller *controller);
/* Appends the peers whose news has come, in the order of the news. They stay due until they are unparked. */
void parked_list_due(const struct controller *controller, struct peer_set *due);
/* Appends the peers that wait for this news, for a caller that will answer them itself. */
void parked_list_awaiting(const struct controller *controller, uint64_t news, struct peer_set *peers);
