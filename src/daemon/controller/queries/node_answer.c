#include "daemon/controller/queries/node_answer.h"

#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/outbox.h"
#include "lib/base/hash.h"
#include "lib/wire/channel.h"

static void release(UNUSED struct controller *controller, struct errand *errand)
{
    struct node_answer *answer = CONTAINER_OF(errand, struct node_answer, errand);
    buf_done(&answer->packed);
    buf_done(&answer->notes);
    free(answer);
}

static uint64_t hash_names(const struct cluster *cluster)
{
    uint64_t hash = 0;
    VEC_EACH (node, &cluster->nodes)
        hash = 31 * hash + hash64(node->name, strlen(node->name));
    return hash;
}

struct node_answer *node_answer_of(const struct call *call)
{
    if (!call->peer->errand) {
        struct node_answer *made = xcalloc(1, sizeof(*made));
        made->errand = (struct errand){.release = release, .only_reads = true};
        call->peer->errand = &made->errand;
    }
    struct node_answer *answer = CONTAINER_OF(call->peer->errand, struct node_answer, errand);
    uint64_t names_hash = hash_names(call->controller->cluster);
    if (names_hash != answer->names_hash) {
        buf_done(&answer->packed);
        buf_done(&answer->notes);
        answer->next_node = 0;
        answer->names_hash = names_hash;
    }
    return answer;
}

bool node_answer_has_next(const struct call *call, const struct node_answer *answer, size_t done)
{
    return answer->next_node < call->controller->cluster->nodes.count && hold_allows_more(call->controller, done);
}

bool node_answer_is_whole(const struct call *call, const struct node_answer *answer)
{
    if (answer->next_node >= call->controller->cluster->nodes.count)
        return true;
    call_await_turn(call);
    return false;
}

void node_answer_send(const struct call *call, struct node_answer *answer, Message__BodyCase kind, const void *rest)
{
    record_pack(&answer->packed, rest);
    frame_put_packed(peer_outbox(call->controller, call->peer), kind, &answer->packed);
}
