/* job_rows: one line of squeue, sacct or scontrol: a job, a step, or the tasks of an array that wait alike.
 *
 * A row borrows all that it points at. */
#pragma once

#include "lib/format/columns.h"
#include "lib/model/job.h"

struct job_view {
    int64_t now;
    const char *cluster;
    char unit;      /* for sizes, one of "KMGTP"; or 0 for whichever suits */
    bool raw_sizes; /* --noconvert */
    bool expands_patterns;
};

struct job_row {
    const struct job_view *view;
    const Job *job;
    const JobSpec *spec;
    const Step *step;   /* NULL for the job itself */
    const char *tasks;  /* "3-6%2" if the row stands for several tasks of an array, or NULL */
    const Usage *usage; /* of all the job's steps, or NULL */
};

struct job_rows {
    struct job_row *items;
    size_t count, capacity;
};

void job_rows_done(struct job_rows *rows);

/* Makes one row of an array's tasks that wait alike. The last task has brackets even when it is alone, unless the
 * filter asked by task. The rows must be in order of id. */
void job_rows_fold(struct job_rows *rows, const JobFilter *filter, struct arena *arena);
/* Of a list that comes in parts: how many of these rows can be folded without those that are yet to come. */
size_t job_rows_count_complete(const struct job_rows *rows);
