/* All that the controller keeps in memory. */
#pragma once

#include "daemon/controller/controller.h"
#include "lib/base/heap.h"
#include "lib/model/gres.h"
#include "lib/policy/assoc_policy.h"
#include "lib/sched/sched.h"
#include "lib/store/load.h"
#include "lib/store/purge.h"

/* What was asked for, shared by the tasks of an array until one of them is changed. */
struct spec {
    JobSpec *record;
    int64_t id;
    size_t users;
    bool shaped;
    Reason shut_out;            /* of a partition, by its account or QOS; or None */
    VEC(struct shape *) shapes; /* one for each partition that could ever run it */
};

/* Exists while a job has processes. */
struct run {
    uint64_t *serials; /* of each share's latest launch; 0 if that was before its agent enrolled */
    VEC(Step *) steps; /* that are running */
    bool *ready;       /* for each share */
    uint32_t launches_lost;
    int64_t launch_again_at;            /* when to try once more to read its script; or 0 */
    bool is_handed_over;                /* its srun or salloc has been told that it has started */
    bool ran_out_of_memory;             /* in one of its steps */
    const struct assoc_policy *charged; /* to which its use is being charged; or NULL */
};

struct job {
    Job *record;
    struct spec *spec;
    struct family *family;
    struct run *run;
    struct sched_job sched;
    struct heap_item timer;
    struct peer *client;       /* the srun or salloc that is waiting for it */
    struct numbers counted_in; /* the gauges of the limits on submitted jobs that it counts against */
    int64_t client_lost_at;    /* or 0 */
    bool dirty, in_review;
    bool admitted; /* queued or running, so it counts against its array's throttle */
};

/* One submission: an array, or a single job. Its jobs have consecutive ids, and leave memory together. */
struct family {
    uint32_t id, count, unfinished, admitted;
    uint32_t throttle;        /* 0 for none; the newest of its specs records it */
    uint32_t first_throttled; /* no task before this one waits for the throttle */
    Payload *payload;         /* until it can be read from the store */
    size_t payload_size;      /* as stored; 0 if it has none */
    struct heap_item purge;
    struct job jobs[];
};

struct family_slot {
    uint32_t id;
    struct family *family; /* NULL once it has been purged */
};

struct job_set {
    struct job **items;
    size_t count, capacity;
};

struct node_state {
    NodeStatus *status;
    struct peer *agent;
    int64_t agent_start_time;
    int64_t enrolled_us;           /* when its agent last did, by the node's clock */
    uint32_t reports_to_come;      /* of those that its agent had kept until then */
    int64_t away_since;            /* 0 if its agent is there, has never been, or has been given up */
    int64_t expected_by;           /* when it counts as silent, if this controller has yet to hear from it; else 0 */
    int64_t trial_at;              /* when next to ask whether it can start jobs again */
    uint32_t trial_wait_s;         /* before that */
    Contact *contact;              /* NULL until it has had an agent */
    struct job_set jobs;           /* whose share here has not ended */
    VEC(Attempt) stale;            /* runs that should not be there and are being killed */
    VEC(struct newer_run *) newer; /* than the backup that the state has come from */
    NodeHealth *health;            /* the last, without its hardware; NULL until this agent has sent one */
    struct buf setup;              /* the frame that this agent last got */
    struct buf mismatches;         /* between the config and the hardware, for people */
    uint64_t gpus_out;             /* of service */
    bool is_leaving;               /* until its agent has gone */
    bool rebooted;                 /* since its hardware was stored */
};

struct peer {
    void *connection;
    uid_t uid;
    gid_t gid;
    struct node_state *node; /* if it is an agent */
    struct buf held, sealed; /* to send after the next commit, and after the one under way */
    struct buf trailing;     /* goes behind all that is held */
    bool asked_for_change;   /* since it was last sent anything */
    Message *parked;         /* a request that cannot be answered yet */
    uint32_t parked_for;     /* the job or array whose news could change that; 0 for the nodes' */
    uint32_t client_of;
    Message *being_vetted; /* a request that job_submit.lua is looking at */

    struct trunk *trunk;     /* if it is a relay */
    const struct trunk *via; /* if it comes through one */
    uid_t claimed_uid;       /* from which `uid` is set afresh for each request */
    bool is_demoted;         /* it is no operator or administrator from there */
    bool is_confined;        /* to its jobs on that machine */
    bool is_node_root;       /* it is root on a compute node, so all the jobs there are as its own */
    bool is_public;          /* it has asked to be answered as a stranger */
};

struct peer_set {
    struct peer **items;
    size_t count, capacity;
};

struct errands {
    Errand **items; /* on the heap */
    size_t count, capacity;
};

/* When each is next due, in seconds since 1970. */
struct chores {
    int64_t health_check, purge, budgets, usage_reset, silence, trials, recovery;
};

/* The stored script and environment of a submission that has left memory. */
struct spent_payload {
    uint32_t id;
    size_t size;
};

struct kept_amendment {
    bool of_partition;
    Amendment *record;
};

/* The repeated submissions that have made a job. */
struct repeats {
    struct map recent, older;
    int64_t since_us;
};

struct controller {
    const struct controller_io *io;
    struct directory *directory;
    uint64_t lookup_failures; /* the directory's count when the present request was taken up */
    struct cluster *cluster;
    struct sched *sched;
    struct node_state **nodes; /* as cluster->nodes */
    struct policy *policy;
    Reservations *reservations;
    VEC(struct kept_amendment) amendments;
    Network *network;
    Recovery *recovery;       /* NULL unless the state has come from a backup */
    bool awaits_reports;      /* from nodes, of which of the backup's jobs they have started since */
    struct map newer_ids;     /* of the jobs that nodes run and that have not been adopted, as a set */
    struct key32 cluster_key; /* the public one */
    struct peer_set trunks;   /* that are admitted */
    char *own_host;           /* as other machines last reached this one; or "" */
    uint32_t ping_s;
    struct buf cli_filter;
    struct chores chores;
    struct purge purge; /* what is left of the one under way */
    bool is_purging;
    bool has_capacities;                      /* of nodes, on record */
    VEC(struct spent_payload) spent_payloads; /* that are still to be deleted */
    struct buf notices;                       /* lines for the next `berth up` to print */
    Statistics *statistics;
    int64_t started_at;
    const struct peer *closer; /* the `berth down` that is under way */
    bool stopping_jobs;
    int64_t rest_until_us;
    struct error cannot_store;
    uint64_t sample; /* numbers the last request for GPU readings */

    VEC(struct family_slot) families; /* in order of id */
    size_t purged_slots, job_count;
    struct store_counters last;
    struct heap timers, purges;
    struct map dependents; /* job id to struct numbers */
    struct job_set dirty, to_review;

    struct batch batch, sealed_batch;
    bool committing;
    struct errands errands, sealed_errands;
    struct buf completions, sealed_completions; /* lines for JobCompLoc */
    uint64_t launches;
    struct repeats repeats;
    struct numbers new_families, sealed_families; /* whose payloads are in those batches */
    struct peer_set alloc, sealed_peers, parked;
    struct numbers news; /* values of parked_for to try again */
};

static inline int64_t now_s(const struct controller *controller)
{
    return controller->io->now_ms(controller->io->context) / 1000;
}

static inline double now_exact_s(const struct controller *controller)
{
    return (double)controller->io->now_ms(controller->io->context) / 1000;
}
