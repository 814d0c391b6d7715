/* words: times, lists of jobs and amounts, as explanations say them. */
#pragma once

#include "lib/model/job.h"

/* "2026-01-02T15:04:05 (in 1:30:00)" */
void format_moment(struct buf *out, int64_t time, int64_t now);
/* "job 4", "jobs 4 and 7", or "jobs 4, 7, 9 and 12 more". */
void format_job_ids(struct buf *out, const struct numbers *ids);
/* "4 CPUs, 8G and 1 GPU" */
void format_totals(struct buf *out, struct totals totals);
/* What goes before the item with that index in "a, b and c". */
const char *list_separator(size_t index, size_t count);
