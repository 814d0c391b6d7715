/* node_counts: the sizes that a job will take, from --nodes=2,4,8 or --nodes=2-16:2.
 *
 * Zeroed, it allows every count. It holds no pointers, since it is part of a request. */
#pragma once

#include "lib/base/vec.h"
#include "lib/model/job.pb-c.h"

#define NODE_COUNTS_GRAMMAR "a range with a step, such as 2-16:2, or a list of up to 14 counts, such as 2,4,8"

enum { MAX_LISTED_NODE_COUNTS = 14 };

struct node_counts {
    uint16_t first, step;                  /* if they are evenly spaced */
    uint16_t list[MAX_LISTED_NODE_COUNTS]; /* if not; ascending, and then zeros */
};

/* Also gives the least count and the greatest. False if the text is not NODE_COUNTS_GRAMMAR. */
bool node_counts_parse(const char *text, struct node_counts *counts, uint32_t *least, uint32_t *most);
/* False, with every count allowed, if the spec has none or its range of nodes has since been changed. */
bool node_counts_of(const JobSpec *spec, struct node_counts *counts);

static inline bool node_counts_allow_all(const struct node_counts *counts)
{
    return !counts->step && !counts->list[0];
}

/* It does not know the greatest count, so the caller keeps within the job's range. */
bool node_counts_allow(const struct node_counts *counts, size_t nodes);
