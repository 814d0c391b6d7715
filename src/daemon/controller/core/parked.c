#include "daemon/controller/core/parked.h"

#include <sys/queue.h>

#include "lib/base/map.h"

struct parked_request {
    TAILQ_ENTRY(parked_request) link;
    struct peer *peer;
    Message *request;
    uint64_t awaited;
    bool is_due, is_paused;
    struct progress progress;
};

TAILQ_HEAD(request_list, parked_request);

/* Each request is in one list, oldest first. */
struct parked_requests {
    struct map waiting; /* what is awaited, to a struct request_list that is not empty */
    struct request_list due;
    Message *tried; /* or NULL */
    uint64_t count;
};

struct parked_requests *parked_requests_new(void)
{
    struct parked_requests *all = xcalloc(1, sizeof(*all));
    TAILQ_INIT(&all->due);
    return all;
}

void parked_requests_free(struct parked_requests *parked_requests)
{
    map_clear(&parked_requests->waiting, free);
    free(parked_requests);
}

static struct request_list *list_of(const struct parked_requests *all, uint64_t awaited)
{
    return map_get(&all->waiting, &awaited, sizeof(awaited));
}

Message *peer_unpark(struct controller *controller, struct peer *peer)
{
    struct parked_requests *all = controller->parked;
    struct parked_request *parked = peer->parked;
    if (!parked)
        return NULL;
    struct request_list *list = parked->is_due ? &all->due : list_of(all, parked->awaited);
    TAILQ_REMOVE(list, parked, link);
    if (!parked->is_due && TAILQ_EMPTY(list))
        free(map_take(&all->waiting, &parked->awaited, sizeof(parked->awaited)));
    Message *request = parked->request;
    free(parked);
    peer->parked = NULL;
    return request;
}

const Message *parked_begin_try(struct controller *controller, struct peer *peer)
{
    return controller->parked->tried = peer_unpark(controller, peer);
}

void parked_end_try(struct controller *controller)
{
    record_free(controller->parked->tried);
    controller->parked->tried = NULL;
}

uint64_t parked_count(const struct controller *controller)
{
    return controller->parked->count;
}

static Message *keep(struct parked_requests *all, const Message *request)
{
    Message *tried = all->tried;
    all->count++;
    if (request != tried)
        return record_clone(request);
    all->tried = NULL;
    return tried;
}

void peer_park(struct controller *controller, struct peer *peer, const Message *request, uint64_t awaited)
{
    record_free(peer_unpark(controller, peer));
    struct request_list *list = list_of(controller->parked, awaited);
    if (!list) {
        list = xcalloc(1, sizeof(*list));
        TAILQ_INIT(list);
        map_put(&controller->parked->waiting, &awaited, sizeof(awaited), list);
    }
    peer->parked = xcalloc(1, sizeof(*peer->parked));
    *peer->parked =
        (struct parked_request){.peer = peer, .request = keep(controller->parked, request), .awaited = awaited};
    TAILQ_INSERT_TAIL(list, peer->parked, link);
}

void peer_pause(struct controller *controller, struct peer *peer, const Message *request, uint64_t awaited,
                struct progress progress)
{
    peer_park(controller, peer, request, awaited);
    peer->parked->is_paused = true;
    peer->parked->progress = progress;
}

const struct progress *peer_progress(const struct peer *peer)
{
    return peer->parked && peer->parked->is_paused ? &peer->parked->progress : NULL;
}

void parked_note_news(struct controller *controller, uint64_t news)
{
    struct request_list *list = map_take(&controller->parked->waiting, &news, sizeof(news));
    if (!list)
        return;
    for (struct parked_request *parked = TAILQ_FIRST(list); parked; parked = TAILQ_NEXT(parked, link))
        parked->is_due = true;
    TAILQ_CONCAT(&controller->parked->due, list, link);
    free(list);
}

bool parked_has_news(const struct controller *controller)
{
    return !TAILQ_EMPTY(&controller->parked->due);
}

static void append_peers(const struct request_list *list, struct peer_set *peers)
{
    for (const struct parked_request *parked = TAILQ_FIRST(list); parked; parked = TAILQ_NEXT(parked, link))
        VEC_PUSH(peers, parked->peer);
}

void parked_list_due(const struct controller *controller, struct peer_set *due)
{
    append_peers(&controller->parked->due, due);
}

void parked_list_awaiting(const struct controller *controller, uint64_t news, struct peer_set *peers)
{
    const struct request_list *list = list_of(controller->parked, news);
    if (list)
        append_peers(list, peers);
}
