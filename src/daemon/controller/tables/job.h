/* A job in memory, and the submission that it is part of.
 *
 * Any module may read these. The comments say which module changes each member. A job's phase, which is the record's
 * `state`, `completing` and `requeue_next`, is changed only by job_apply(). Whoever changes the record in any other way
 * calls job_touch(). */
#pragma once

#include "daemon/controller/tables/specs.h"
#include "lib/base/heap.h"
#include "lib/policy/assoc_policy.h"
#include "lib/sched/sched_job.h"

struct peer;

/* How a job that has processes stands on one of its nodes. */
struct run_node {
    bool is_taken;          /* its supervisor has set its GPUs up and sent READY; the Prolog may have yet to run */
    bool is_ready;          /* its supervisor takes steps */
    bool is_unchangeable;   /* its supervisor has said that it lacks FEATURE_LIVE_CHANGES */
    uint64_t launch_serial; /* of the latest launch; 0 if that was before its agent enrolled */
};

/* Exists exactly while a job has processes. None of it but the steps is stored. */
struct run {
    struct run_node *nodes; /* as the record's node_allocs */
    VEC(Step *) steps;      /* that are running; jobs/steps.c */
    uint32_t launches_lost;
    int64_t launch_again_at;            /* when to try once more to read its script; or 0 */
    bool script_is_damaged;             /* in the store, so that no further try can read it */
    bool is_handed_over;                /* its srun or salloc has been told that it has started */
    bool ran_out_of_memory;             /* in one of its steps */
    const struct assoc_policy *charged; /* to which its use is being charged, or NULL; jobs/charges.c */
};

struct job {
    Job *record;
    struct spec *spec;
    struct submission *submission;
    struct run *run;                  /* jobs/run.c */
    struct sched_job sched;           /* the scheduler's */
    struct heap_item timer;           /* jobs/reviews.c */
    struct heap_item among_namesakes; /* jobs/namesakes.c */
    /* The srun or salloc that waits for it, and when the last one was cut off, or 0; requests/clients.c */
    struct peer *client;
    int64_t client_lost_at;
    struct numbers counted_in; /* the counters of the limits on submitted jobs that it adds to; jobs/charges.c */
    bool dirty;                /* it is to be stored; tables/jobs.c */
    bool in_review;            /* jobs/reviews.c */
    bool awaits_names;         /* its last review lacked an answer of the name service; jobs/queue.c */
    bool admitted;             /* queued or running, so it counts against its array's throttle; jobs/throttle.c */
};

/* An array, a heterogeneous job, or a single job. Its jobs have consecutive ids, and leave memory together. */
struct submission {
    uint32_t id, count;
    /* jobs/throttle.c */
    uint32_t admitted;
    uint32_t throttle;        /* 0 for none; the newest of its specs records it */
    uint32_t first_throttled; /* no task before this one waits for the throttle */
    struct shape *het_shape;  /* under which a heterogeneous job is queued, or NULL; jobs/het_queue.c */
    /* tables/jobs.c */
    uint32_t unfinished, completed;
    uint32_t stored_in; /* the number of the last batch that has one of its jobs */
    int64_t last_end;
    Payload *payload;    /* the script and the environment, until they can be read from the store */
    size_t payload_size; /* as stored; 0 if it has none */
    struct heap_item expiry;
    struct job jobs[];
};

/* Each component of the job in order, if it is heterogeneous; and otherwise the job itself. */
#define EACH_OF_HET(component, of)                                                                                     \
    for (struct job *component = job_leader(of); component < job_leader(of) + MAX((of)->record->het_size, 1);          \
         component++)

struct job_set {
    struct job **items;
    size_t count, capacity;
};

void job_set_done(struct job_set *jobs);
/* The first component of a heterogeneous job, which has its script or its client. Any other job is its own. */
struct job *job_leader(const struct job *job);
/* Whether it has ended and has no processes left. */
bool job_is_over(const Job *record);
/* False for an srun or salloc, and for a batch job that was adopted after a restore. */
bool job_has_script(const struct job *job);
/* The index of the node among the job's node_allocs, or -1. */
int job_index_of_node(const struct job *job, const char *node);
/* Frees the job's run, if it has one. */
void run_free(struct job *job);
