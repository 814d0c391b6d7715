/* The scheduler's state, shared by its own files only. */
#pragma once

#include "sched/sched.h"

/* A job's place in one shape's queue. */
struct ticket {
    struct heap_item item;
    struct shape *shape;
    struct sched_job *job;
};

/* Lowest first. Its low half is the id. */
static inline uint64_t ticket_key(uint32_t priority, uint32_t id)
{
    return (uint64_t)~priority << 32 | id;
}

/* The shapes of all partitions of one PriorityTier, by their first job. */
struct tier {
    uint32_t number;
    struct heap shapes;
};

struct sched {
    const struct cluster *cluster;
    struct pool *whole, *serving, *free; /* for each node; the second lacks the GPUs that are out of service */
    bool *usable;
    bool *overdrawn; /* more was promised than the node has, so sums cannot be trusted */
    uint64_t *licenses_used;
    struct map shapes;
    VEC(struct tier) tiers; /* highest first */
    VEC(struct holding *) running;
    uint64_t releases, node_changes; /* counters, from 1 */
    bool has_news;
    int64_t wake_at; /* when a job stops holding out for links */
};

/* Puts the shape in its tier by its first job, or takes it out if it has none. */
void sched_requeue_shape(struct sched *sched, struct shape *shape);

/* What will be free on each node at `start`, when the demand first fits. */
struct forecast {
    int64_t start;
    struct pool *free;
    struct placement placement;
};

void forecast_done(struct forecast *forecast);
bool forecast_make(const struct sched *sched, const struct demand *demand, int64_t now, struct forecast *forecast);

/* A pass that starts nothing, kept to ask about jobs that are not in the queue. */
struct pass *pass_keep(struct sched *sched, int64_t now);
bool pass_would_start(struct pass *pass, struct shape *shape, uint64_t key);
void pass_free(struct pass *pass);
