/* filters: turns the options by which squeue, sacct, scancel and their kin choose jobs into a JobFilter.
 *
 * An option that is given with an empty list never comes to mean "all": it is refused, or matches nothing. */
#pragma once

#include "lib/base/error.h"
#include "lib/format/jobs/job_rows.h"
#include "lib/model/cluster.pb-c.h"
#include "lib/options/options.h"

/* Each is a comma-separated list, or NULL. */
struct filter_options {
    const char *jobs, *users, *groups, *states, *nodes, *names, *partitions, *accounts, *qos, *reservations, *wckeys,
        *licenses;
    bool me;
};

/* The filter borrows from the arena and the options. */
bool filter_build(struct arena *arena, const struct filter_options *options, JobFilter *filter, struct error *err);
/* Adds a command's operands to its list of jobs. */
void filter_add_operands(struct arena *arena, struct filter_options *options, const struct words *operands);
/* Of --me and --user, the later one holds. */
void filter_settle_user(const struct parser *parser, struct filter_options *options);
/* Whether the filter asks for this step, or with NULL for the job itself. */
bool filter_wants_step(const JobFilter *filter, const Job *job, const Step *step);
enum batch_step_place { BATCH_STEP_FIRST, BATCH_STEP_LAST };

/* Appends a row for each of the job's steps that the filter asks for. A batch script counts as a step. */
void filter_add_step_rows(struct job_rows *rows, const struct job_view *view, const JobInfo *info,
                          const JobFilter *filter, enum batch_step_place place, struct arena *arena);

/* Leaves *date alone if the text is NULL. */
bool read_past_time(const char *text, int64_t now, int64_t *date, struct error *err);
/* The same for the end of a span, whose `start` may be 0. */
bool read_end_time(const char *text, int64_t now, int64_t start, int64_t *date, struct error *err);
