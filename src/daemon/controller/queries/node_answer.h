/* An answer that has entries for each node. On a large cluster they are packed in stints, and it is sent whole.
 *
 * Packed messages of one type, joined, read as one message with all their entries. Each node is told of as it was at
 * one moment. If the config's nodes change meanwhile, the answer is begun again. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/errands.h"

struct node_answer {
    struct errand errand;
    struct buf packed, notes;
    size_t next_node;
    uint64_t names_hash;
    uint64_t sample; /* for the caller's own use */
};

/* The request's answer so far, which is empty at first. */
struct node_answer *node_answer_of(const struct call *call);
/* Whether to go on to `next_node`, in a stint that has done so many. */
bool node_answer_has_next(const struct call *call, const struct node_answer *answer, size_t done);
/* If some nodes are left, this has the request wait for its turn and returns false. */
bool node_answer_is_whole(const struct call *call, const struct node_answer *answer);
/* `rest` has the answer's other fields. */
void node_answer_send(const struct call *call, struct node_answer *answer, Message__BodyCase kind, const void *rest);
