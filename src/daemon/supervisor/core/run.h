/* The facts about one run of a job on this node. They are fixed when the launch arrives, so every module may read
 * them and none changes them. */
#pragma once

#include <signal.h>

#include "lib/wire/channel.h"

/* What is known before there is a job. */
struct local_node {
    const char *name;
    const char *state_dir;    /* the cluster's */
    const char *dir;          /* the node's, inside that */
    const char *programs_dir; /* where Berth's programs are */
    const char *boot_id;
    struct recent_users *recent_users; /* or NULL */
    uint64_t start_ticks;              /* of this process */
    sigset_t ignored_signals;          /* by the supervisor, and so by any child that does not reset them */
};

struct run {
    const struct local_node *node;
    const Launch *launch;
    /* These four are parts of the launch. */
    const Job *job;
    const JobSpec *spec;
    const Site *site;
    const NodeAlloc *node_alloc;
    bool is_head;      /* this is the job's first node */
    int64_t booted_ms; /* the controller's time at which the steady clock read 0 */
};

/* Borrows both arguments. False if the launch lacks a part that every run needs. */
bool run_init(struct run *run, const struct local_node *node, const Launch *launch);

/* The time by the controller's clock, as that stood when the run began. Setting a clock does not move it. */
int64_t run_clock_ms(const struct run *run);
/* The path of the run's "journal" or "script". */
const char *run_file(struct arena *arena, const struct run *run, const char *suffix);
/* False if the job named no amount of memory, and was given a share by default. */
bool run_asked_for_memory(const struct run *run);
/* "*** JOB 12 ON node CANCELLED AT ... ***", with a line end. STEP_BATCH stands for the job. */
void run_format_cancellation(struct buf *out, const struct run *run, uint32_t step_id, JobState cause);
