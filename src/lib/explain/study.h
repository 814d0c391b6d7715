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
    const struct demand *demand; /* of a heterogeneous job, only that of the member which it goes by */
    enum strictness strictness;  /* by which a heterogeneous job is judged */
    struct arena arena;
    bool *eligible;
    /* For each node, once the outages that have been named are over. */
    bool *usable;
    struct pool *whole, *serving, *free, *trial;
    struct numbers named; /* jobs */
};

/* fit_check() for the job, on that node with that much free. */
enum shortage study_check(const struct study *study, uint32_t node, const struct pool *pool, struct portion portion);

/* Whether the job could be placed on those pools. `usable` may be NULL. */
bool study_fits(const struct study *study, const struct pool *pools, const bool *usable);

/* Chooses which of the job's shapes to speak of. It must have one. */
void study_begin(struct study *study, const struct inquiry *inquiry, Explanation *explanation);
/* For one component of the job that `whole` is about, from where that study has come to. */
void study_begin_component(struct study *study, const struct study *whole, const struct inquiry *inquiry,
                           Explanation *explanation);
void study_done(struct study *study);
