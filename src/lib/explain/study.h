/* One look at a waiting job, shared by waiting.c, outages.c and resources.c. */
#pragma once

#include "lib/explain/internal.h"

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

/* Names the nodes and GPUs that are out of service and matter, and counts them as back. */
void study_outages(struct study *study);
enum shortage study_check(const struct study *study, uint32_t node, const struct pool *pool, struct portion portion);
void study_license(struct study *study, const struct license_want *want);
/* Names what is short. Returns a bit for each such resource. */
unsigned study_resources(struct study *study);
