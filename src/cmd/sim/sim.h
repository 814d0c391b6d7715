/* berth sim: a trace, replayed through the scheduler core. */
#pragma once

#include <jansson.h>

#include "cmd/sim/trace.h"
#include "lib/sched/sched.h"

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
struct result {
    bool ran;
    int64_t start_s, end_s; /* on the trace's clock */
    uint32_t nodes;
    const char *gpus; /* "v01:0+1;v02:4" */
    enum linking linking;
};

enum { MAX_SAMPLES = 400 };

struct sample {
    double gpu_s, cpu_s, waiting_s;
};

/* One replay. Set the fields up to `progress`, and zero the rest. */
struct run {
    const char *title;
    const struct trace *trace;
    struct cluster *cluster;
    const char *partition; /* for every job; or NULL */
    Accounts *accounts;    /* which the replay takes over; or NULL */
    void (*progress)(const struct run *run, size_t done);

    struct arena arena;
    struct result *results; /* for each of trace->jobs */
    struct omissions omitted;
    size_t strays; /* whose partition the config lacks */
    size_t preemptions;
    uint64_t nodes, gpus, cpus; /* in service, in the partitions that were used */
    int64_t first_s, last_s;
    struct sample total, samples[MAX_SAMPLES];
    int64_t sample_s; /* the length of each */
    double idle_gpu_s[IDLENESSES];
};

void run_done(struct run *run);
/* Fails only if no partition can be chosen. */
bool run_replay(struct run *run, struct error *err);

/* ---- requests.c ---- */

/* Turns the trace's jobs into the scheduler's shapes. */
struct requests {
    struct run *run;
    struct sched *sched;
    struct policy *policy;
    bool has_accounts;
    struct map node_counts;
};

void requests_done(struct requests *requests);
/* The job's own, or the one that stands in for it; or NULL. */
const struct partition *run_partition_of(const struct run *run, const struct traced *job);
/* NULL, with the job noted as left out, if it could never run. */
struct shape *requests_shape(struct requests *requests, const struct traced *job);

/* ---- tally.c: the sums that are kept while time passes ---- */

struct tally_state {
    struct run *run;
    const struct sched *sched;
    bool *counts;            /* for each node */
    uint32_t *fed, *starved; /* its free GPUs; one of the two is 0 */
    uint64_t nodes_with[NODE_MAX_GPUS + 1], starved_gpus;
    uint64_t wanting[NODE_MAX_GPUS + 1]; /* jobs that wait, by the GPUs that they need on a node */
    uint64_t waiting, busy_gpus, busy_cpus;
    int64_t now_s; /* -1 before the first job */
};

void tally_state_done(struct tally_state *tally);
/* Counts the usable nodes of the partitions that the trace uses. */
void tally_begin(struct tally_state *tally, struct run *run, const struct sched *sched);
void tally_pass_time(struct tally_state *tally, int64_t now_s);
/* `change` is 1 or -1. */
void tally_waiting(struct tally_state *tally, const struct shape *shape, int change);
/* Call after the scheduler's books have changed. */
void tally_running(struct tally_state *tally, const struct placement *placement, int change);

/* ---- summary.c ---- */

struct waits {
    const char *name;
    size_t jobs, linkable, best_linked;
    double mean_s;
    int64_t median_s, p95_s, longest_s;
};

struct wait_groups {
    struct waits *items;
    size_t count, capacity;
};

struct summary {
    const struct run *run;
    struct waits all;
    struct wait_groups by_size, by_user; /* the second has the most jobs first */
};

void summary_make(struct summary *summary, struct run *run);
void summary_done(struct summary *summary);
/* A percentage, or a negative number if there is no whole. */
double percent_of(double part, double whole);
double run_capacity_s(const struct run *run, uint64_t count);

/* ---- What is shown: the config as it is, and then any changed one ---- */

struct report {
    const char *path;
    const struct trace *trace;
    struct summary summaries[2];
    size_t count;
};

/* A table of text. The first row has the titles, and the first column the names. */
struct grid {
    const char *title;
    size_t width;
    struct words cells;
};

enum { GRIDS = 4 };

/* text.c. Those that would be empty have no cells. The caller frees each one's. */
void report_make_grids(const struct report *report, struct arena *arena, struct grid grids[GRIDS]);
/* What was read, assumed and left out, a line each. */
void report_list_notes(const struct report *report, struct arena *arena, struct words *notes);
void format_report_text(struct buf *out, const struct report *report);
void format_jobs_csv(struct buf *out, const struct run *run);
/* json.c */
json_t *report_to_json(const struct report *report);
/* html.c */
void format_report_html(struct buf *out, const struct report *report);
