#include "daemon/controller/core/parked.h"

struct parked_request {
    Message *request;
    uint32_t awaited;
};

struct parked_requests {
    struct peer_set peers;
    struct numbers news; /* since the last parked_list_due() */
};

struct parked_requests *parked_requests_new(void)
{
    return xcalloc(1, sizeof(struct parked_requests));
}

void parked_requests_free(struct parked_requests *parked_requests)
{
    VEC_FREE(&parked_requests->peers);
    VEC_FREE(&parked_requests->news);
    free(parked_requests);
}

Message *peer_unpark(struct controller *controller, struct peer *peer)
{
    if (!peer->parked)
        return NULL;
    Message *request = peer->parked->request;
    VEC_DROP(&controller->parked->peers, peer);
    free(peer->parked);
    peer->parked = NULL;
    return request;
}

void peer_park(struct controller *controller, struct peer *peer, const Message *request, uint32_t awaited)
{
    record_free(peer_unpark(controller, peer));
    peer->parked = xcalloc(1, sizeof(*peer->parked));
    *peer->parked = (struct parked_request){.request = record_clone(request), .awaited = awaited};
    VEC_PUSH(&controller->parked->peers, peer);
}

void parked_note_news(struct controller *controller, uint32_t news)
{
    if (controller->parked->peers.count)
        VEC_PUSH(&controller->parked->news, news);
}

bool parked_has_news(const struct controller *controller)
{
    return controller->parked->news.count > 0;
}

void parked_list_due(struct controller *controller, struct peer_set *due)
{
    struct numbers *news = &controller->parked->news;
    if (!news->count)
        return;
    VEC_SORT(news, compare_u32);
    VEC_EACH (peer, &controller->parked->peers)
        if (bsearch(&(*peer)->parked->awaited, news->items, news->count, sizeof(uint32_t), compare_u32))
            VEC_PUSH(due, *peer);
    VEC_FREE(news);
}

void parked_list_awaiting(const struct controller *controller, uint32_t news, struct peer_set *peers)
{
    VEC_EACH (peer, &controller->parked->peers)
        if ((*peer)->parked->awaited == news)
            VEC_PUSH(peers, *peer);
}
