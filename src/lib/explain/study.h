/* study: one look at a waiting job, on a private copy of what is free.
 *
 * Each step of the study names one kind of cause and then takes that cause away, so that the next step names only what
 * would still be in the way. */
#pragma once

#include "lib/explain/inquiry.h"

struct study {
    const struct inquiry *inquiry;
    Explanation *explanation;
    const struct cluster *cluster;
    const struct shape *shape;
    const struct demand *demand;
    struct arena arena;
    bool *eligible;
    /* For each node, once the outages that have been named are over. */
    bool *usable;
    struct pool *whole, *serving, *free, *trial;
    struct numbers named; /* jobs */
};

/* fit_check() for the job, on that node with that much free. */
enum shortage study_check(const struct study *study, uint32_t node, const struct pool *pool, struct portion portion);

/* Chooses which of the job's shapes to speak of. It must have one. */
void study_begin(struct study *study, const struct inquiry *inquiry, Explanation *explanation);
void study_done(struct study *study);
