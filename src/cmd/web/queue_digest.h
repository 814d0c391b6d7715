/* queue_digest: what the page and the metrics need of the queue. It is gathered from one page of the listing at a time,
 * so a long queue takes no more memory than its largest array does. */
#pragma once

#include "lib/base/map.h"
#include "lib/client/client.h"

enum { MAX_ROWS = 100 };

/* The jobs that have these four alike. */
struct job_tally {
    const char *partition, *user, *state;
    const char *reason; /* "" unless they wait */
    uint64_t jobs;
    double gpus;
    int64_t first_eligible; /* of those that wait; or 0 */
};

/* Zeroed means empty. It must not be moved. */
struct queue_digest {
    struct job_view view;
    VEC(struct job_tally *) tallies; /* in order of first appearance */
    struct job_rows started;         /* all that have processes, in order of id */
    struct job_rows waiting;         /* the first MAX_ROWS, by priority */
    size_t waiting_rows;             /* that there are in all */

    struct arena arena;
    struct map by_key;     /* the tallies */
    uint64_t least_wanted; /* no row with a lower priority can be among the first */
    struct job_rows tasks; /* those of the array that is being read, which are yet to be folded */
    struct arena task_arena;
};

void queue_digest_done(struct queue_digest *digest);
bool queue_digest_take(struct queue_digest *digest, struct client *client, struct error *err);
