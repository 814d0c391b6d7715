/* Adding up what jobs have held and waited for, for `berth usage` and sreport.
 *
 * The request's cuts divide time into periods, and its keys divide jobs into groups. There is a row for each group that
 * has anything to count. This module reads nothing itself: the caller hands it each job. */
#pragma once

#include "lib/model/job.h"
#include "lib/wire/requests.pb-c.h"

struct usage_sums;

/* The request must outlast the sums. A job that has not ended is counted up to `now`. */
struct usage_sums *usage_sums_new(const ListUsage *request, int64_t now);
void usage_sums_free(struct usage_sums *sums);

/* Counts one attempt of a job. It need not outlast the call. */
void usage_sums_add(struct usage_sums *sums, const Job *job, const JobSpec *spec);
/* Sets the rows of a table on the stack, in the order in which their groups were first met. They last as long as the
 * sums do. */
void usage_sums_list(struct usage_sums *sums, UsageTable *table);
