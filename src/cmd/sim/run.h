/* run: one replay of a trace under one config: what it is given, and what came of it. */
#pragma once

#include "cmd/sim/trace_jobs.h"
#include "lib/model/cluster.h"
#include "lib/model/policy.pb-c.h"

/* Why a GPU was free. All but the first count only while a job that wants GPUs waits. */
enum idleness {
    IDLE_UNWANTED,
    IDLE_STARVED,
    IDLE_SCATTERED,
    IDLE_PLANNED,
    IDLE_LINKS,
    IDLE_LIMITS,
    IDLE_UNSUITED,
    IDLENESSES
};

extern const struct wording idleness_wordings[IDLENESSES];

enum linking { LINKS_MOOT, LINKS_BEST, LINKS_WORSE };

/* What became of one of the trace's jobs; of its last attempt, if it was preempted. */
struct job_result {
    bool ran;
    int64_t start_s, end_s; /* on the trace's clock */
    uint32_t nodes;
    const char *gpus; /* "v01:0+1;v02:4", or "v01:3@0.46" */
    const char *node_list;
    enum linking linking;
};

enum { MAX_SAMPLES = 400 };

struct sample {
    double gpu_s, cpu_s, waiting_s;
};

/* One replay. Set the fields up to `progress`, and zero the rest. */
struct sim_run {
    const char *title;
    const struct trace *trace;
    struct cluster *cluster;
    const char *partition; /* for every job; or NULL */
    Accounts *accounts;    /* which the replay takes over; or NULL */
    bool is_immediate;     /* a job that cannot start when it comes is left out */
    void (*progress)(const struct sim_run *run, size_t done);

    struct arena arena;
    struct job_result *results; /* for each of trace->jobs */
    struct omissions omitted;
    size_t strays; /* whose partition the config lacks */
    size_t preemptions;
    uint64_t nodes, gpus, cpus; /* in service, in the partitions that were used */
    int64_t first_s, last_s;
    struct sample total, samples[MAX_SAMPLES];
    int64_t sample_s; /* the length of each */
    double idle_gpu_s[IDLENESSES];
};

void run_done(struct sim_run *run);
/* The job's own partition, or the one that stands in for it; or NULL. */
const struct partition *run_partition_of(const struct sim_run *run, const struct traced *job);
