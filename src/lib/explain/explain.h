/* The scheduler's reasons, in words and numbers. Each function adds to a heap record. */
#pragma once

#include "lib/model/explanation.pb-c.h"
#include "lib/model/job.h"
#include "lib/sched/sched.h"

/* A job that waits, and what the caller knows beside the scheduler. */
struct inquiry {
    const struct sched *sched;
    int64_t now;
    uint32_t id, priority; /* as if it were not held */
    const JobSpec *spec;
    const struct sched_job *job;
    struct shape *const *shapes;
    size_t shape_count;

    const void *context;
    /* Fills in the job and its spec. False if there is none. */
    bool (*find_job)(const void *context, uint32_t id, JobInfo *info);
    /* Why the node is out of service, such as "drained (fan)"; or with a `gpu` of 0 or more, why that is. */
    void (*describe_outage)(const void *context, uint32_t node, int gpu, struct buf *out);
    bool (*may_use)(const void *context, const JobSpec *spec, const struct partition *partition);
    /* Whether nothing of that job may be told, not even its id. NULL if every job may be. */
    bool (*is_private)(const void *context, uint32_t id);
    bool hides_reservations, hides_nodes;
};

/* With the job's names and state. */
Explanation *explanation_new(const Job *job, const JobSpec *spec);
void explain_detail(Explanation *explanation, const char *format, ...) PRINTF(2, 3);
/* `held_by` may be NULL. */
void explain_blocker(Explanation *explanation, const char *resource, const struct numbers *held_by, const char *format,
                     ...) PRINTF(4, 5);

/* What keeps it from the resources that it needs, and where its values came from. It must have a shape. */
void explain_waiting(const struct inquiry *inquiry, Explanation *explanation);
/* For a job that is queued. */
void explain_start(const struct inquiry *inquiry, Explanation *explanation);
/* The smallest changes with which it would start at once, were it cancelled and submitted again. */
void explain_changes(const struct inquiry *inquiry, Explanation *explanation);
/* Sets the summary from the first blocker. */
void explain_sum_up(Explanation *explanation);
/* Takes the private jobs out of the blockers' lists. */
void explain_hide_private(const struct inquiry *inquiry, Explanation *explanation);

/* Whether the node has better-linked GPUs, or the share has far cores. */
bool node_alloc_could_be_better(const struct node *node, const NodeAlloc *node_alloc);
void explain_running(const struct cluster *cluster, const JobInfo *info, int64_t now, Explanation *explanation);
/* `canceller` is the name of the user who cancelled it, if one did. */
void explain_ended(const JobInfo *info, const char *canceller, Explanation *explanation);

/* "2026-01-02T15:04:05 (in 1:30:00)" */
void format_moment(struct buf *out, int64_t time, int64_t now);
/* "job 4", "jobs 4 and 7", or "jobs 4, 7, 9 and 12 more". */
void format_job_ids(struct buf *out, const struct numbers *ids);
/* "4 CPUs, 8G and 1 GPU" */
void format_totals(struct buf *out, struct totals totals);
