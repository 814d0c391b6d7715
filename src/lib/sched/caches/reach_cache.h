/* reach_cache: whether a shape could run on the nodes that are in service, if no job ran there.
 *
 * That tells a job that waits for others to end from one that waits for a node, a GPU or a reservation. Each answer
 * takes a search of the whole cluster, and holds for the class.
 *
 * Assumes: the answers depend only on the nodes and GPUs in service, and on which reservations the job would meet; and
 * an answer that holds for two sizes holds between them. Emptied by: reach_cache_note_node_change(). */
#pragma once

#include "lib/sched/backfill/start_attempt.h"

enum shape_reach {
    REACHABLE,
    LACKS_GPUS, /* it would be reachable if the GPUs that are out of service were back */
    LACKS_NODES,
};

struct reach_cache;

struct reach_cache *reach_cache_new(const struct books_view *books);
void reach_cache_free(struct reach_cache *cache);

/* A node or a GPU has gone out of service or come back, or a node or a reservation has changed. */
void reach_cache_note_node_change(struct reach_cache *cache);

/* Reservations are left out of account. */
enum shape_reach reach_cache_reach(struct reach_cache *cache, const struct shape *shape, enum strictness strictness);
/* The reservation that keeps the attempt's job from nodes that it would otherwise reach; or NULL. */
const struct sched_reservation *reach_cache_find_reservation(struct reach_cache *cache,
                                                             const struct start_attempt *attempt);
