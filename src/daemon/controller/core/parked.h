/* Requests that cannot be answered yet, such as an srun's wait for its job to start.
 *
 * A parked request names the news that it waits for. When that has come, the request goes through the gate again as if
 * it were new, and may be parked again. A peer has at most one. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

/* News is a job's id, or one of these. No job has either id. */
#define NEWS_OF_NODES 0
#define NEWS_OF_PURGE UINT32_MAX

struct parked_requests *parked_requests_new(void);
void parked_requests_free(struct parked_requests *parked_requests);

/* Returns the peer's request, on the heap, or NULL. */
Message *peer_unpark(struct controller *controller, struct peer *peer);
/* Keeps a copy of the request. */
void peer_park(struct controller *controller, struct peer *peer, const Message *request, uint32_t awaited);

void parked_note_news(struct controller *controller, uint32_t news);
bool parked_has_news(const struct controller *controller);
/* Appends the peers whose news has come, and forgets the news. They stay parked. */
void parked_list_due(struct controller *controller, struct peer_set *due);
/* Appends the peers that wait for this news, for a caller that will answer them itself. */
void parked_list_awaiting(const struct controller *controller, uint32_t news, struct peer_set *peers);
