/* What every function of the controller is handed: the cluster, and a pointer to each module's state.
 *
 * The first six members may be used by any module. Each of the others has a type that only its own module knows. */
#pragma once

#include "daemon/controller/core/io.h"
#include "daemon/controller/core/user_cache.h"
#include "lib/policy/policy.h"

struct controller {
    const struct controller_io *io;
    struct cluster *cluster;
    struct sched *sched; /* NULL while it is being rebuilt */
    struct policy *policy;
    struct user_cache *users;
    int64_t started_at;

    /* core/ */
    struct commit *commit;
    struct deadlines *deadlines;
    struct errands *errands;
    struct holds *holds;
    struct notices *notices;
    struct outboxes *outboxes;
    struct parked_requests *parked;
    struct shutdown *shutdown;
    struct statistics *statistics;
    struct store_reads *store_reads;
    /* tables/ */
    struct amendments *amendments;
    struct cohorts *cohorts;
    struct crontab_table *crontabs;
    struct exclusions *exclusions;
    struct job_table *jobs;
    struct network *network;
    struct node_table *nodes;
    struct relays *relays;
    struct reservation_table *reservations;
    struct restore *restore;
    struct spec_ids *spec_ids;
    struct trigger_table *triggers;
    /* jobs/ */
    struct completions *completions;
    struct dependents *dependents;
    struct namesakes *namesakes;
    struct orders *orders;
    struct past_jobs *past_jobs;
    struct payloads *payloads;
    struct reviews *reviews;
    struct site_programs *site_programs;
    struct stale_shapes *stale_shapes;
    struct watches *watches;
    /* The rest. */
    struct dedup *dedup;
    struct gpu_samples *gpu_samples;
    struct newer_runs *newer_runs;
    struct node_history *node_history;
    struct purging *purging;
    struct reshaping *reshaping;
    struct terms *terms;
    struct trials *trials;
};

static inline int64_t now_ms(const struct controller *controller)
{
    return controller->io->now_ms(controller->io->context);
}

static inline int64_t now_s(const struct controller *controller)
{
    return now_ms(controller) / 1000;
}

static inline double now_exact_s(const struct controller *controller)
{
    return (double)now_ms(controller) / 1000;
}

/* For measuring spans: it never jumps. */
static inline int64_t steady_us(const struct controller *controller)
{
    return controller->io->steady_us(controller->io->context);
}
