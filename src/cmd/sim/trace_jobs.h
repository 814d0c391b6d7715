/* trace_jobs: a history of jobs, whichever format it came in, with what had to be assumed or left out. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

/* Counts are totals for the job. 0 and "" stand for what the trace does not say. */
struct traced {
    uint32_t row, line; /* the first counts the trace's jobs from 1, usable or not */
    int64_t submit_s;
    uint32_t duration_s, limit_s; /* the second may be UNLIMITED */
    bool has_default_limit;       /* of its partition */
    uint32_t gpus, nodes, cpus;
    uint32_t gpu_billionths; /* if it has only a part of its one GPU */
    uint64_t mem_mb;
    const char *user, *account, *qos, *partition, *gpu_type;
};

/* The rows that were left out for one cause. */
struct omission {
    const char *cause;
    const char *example; /* more about the first of them; or "" */
    struct numbers rows;
    uint32_t first_line;
};

struct omissions {
    struct arena arena;
    VEC(struct omission) list;
};

void omissions_done(struct omissions *omissions);
void omissions_add(struct omissions *omissions, const struct traced *job, const char *cause, const char *example);

enum assumption {
    ASSUMED_LIMIT,
    ASSUMED_CPUS,
    ASSUMED_NODES,
    ASSUMED_MEMORY,
    ASSUMED_WHOLE,
    ASSUMED_OVERRUN,
    ASSUMED_UNFINISHED,
    ASSUMED_STEPS,
    ASSUMPTIONS
};

extern const struct wording {
    const char *name, *text;
} assumption_wordings[ASSUMPTIONS];

/* Zeroed means empty. */
struct trace {
    struct arena arena;
    const char *format;
    VEC(struct traced) jobs; /* in order of submission */
    uint32_t rows;
    struct omissions omitted;
    size_t assumed[ASSUMPTIONS];
    struct words unread; /* columns of a CSV file */
    struct map names;
};

void trace_done(struct trace *trace);

/* ---- For the readers of each format ---- */

/* Ten years of seconds, and then some. */
enum { LONGEST_S = INT32_MAX };

/* Gives it the next row. */
struct traced trace_begin_job(struct trace *trace, uint32_t line);
/* Less than 1 is a part of a GPU, and any more is rounded up. Returns whether the count had to be changed. */
bool traced_set_gpus(struct traced *job, double gpus);
void trace_keep(struct trace *trace, const struct traced *job);
/* Always returns false. */
bool trace_omit(struct trace *trace, const struct traced *job, const char *cause, const char *example);
/* A lasting copy, shared by equal names. */
const char *trace_name(struct trace *trace, const char *name);
/* A finite number in decimal, and nothing else. */
bool trace_number(const char *text, double *number);
