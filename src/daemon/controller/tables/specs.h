/* What jobs have asked for.
 *
 * The tasks of an array share one spec, and so do equal submissions that follow each other. A spec is counted, and is
 * not changed while it is shared: a job that is updated gets a new one. */
#pragma once

#include "daemon/controller/core/context.h"

struct spec {
    JobSpec *record;
    int64_t id; /* in the store; 0 until it is there */
    size_t users;

    /* Set by spec_shape(), and dropped when the scheduler is rebuilt or the cohort is stale. */
    struct cohort *cohort;      /* NULL while it is not shaped */
    Reason shut_out;            /* of a partition, by its account or QOS; or None */
    uint32_t reshaped_in;       /* the last round in which it shed its shapes; jobs/stale_shapes.c */
    VEC(struct shape *) shapes; /* one for each partition and QOS that could ever run it */
    VEC(struct shape *) drawn;  /* the same inside each MAGNETIC reservation that may take it; jobs/magnets.c */
};

struct spec_ids *spec_ids_new(void);
void spec_ids_free(struct spec_ids *spec_ids);
/* The last id that the store has seen. */
void spec_ids_load(struct controller *controller, int64_t last);

/* Takes over the record. The caller is its one user. */
struct spec *spec_new(JobSpec *record);
/* Counts one more user, and returns the spec. */
struct spec *spec_get(struct spec *spec);
void spec_drop_shapes(struct controller *controller, struct spec *spec);
/* Takes NULL too. */
void spec_put(struct controller *controller, struct spec *spec);
/* Each gives it an id if it has none. */
void spec_give_id(struct controller *controller, struct spec *spec);
void spec_store(struct controller *controller, struct spec *spec);

/* Of a job that is not held, where no factors are weighed. */
uint32_t spec_priority(const JobSpec *spec);
/* After this it is too late to start and still end by the deadline. NEVER if there is none. */
int64_t spec_last_start(const JobSpec *spec);
