/* The specs that the same rules bear on: those of one user, account, QOS, list of partitions and reservation.
 *
 * There are few cohorts, however many jobs wait. So a change to the accounts, a partition, a reservation or a node asks
 * each cohort whether it is affected, and leaves the jobs of all the others alone. A spec is in a cohort for as long as
 * it is shaped. */
#pragma once

#include <sys/queue.h>

#include "daemon/controller/core/context.h"
#include "lib/base/arena.h"
#include "lib/policy/assoc_policy.h"

/* How a cohort was taken in one of its partitions, under one of its QOS. */
struct verdict {
    const struct partition *partition;
    const char *qos;
    Reason shut_out;                         /* or None */
    const struct assoc_policy *assoc_policy; /* NULL until one of its specs has had a shape there */
};

struct cohort {
    JobSpec sample; /* has only what they have in common */
    bool names_features, names_licenses;
    bool takes_default_time; /* its time limit follows from the partition's */
    uint32_t longest_min;    /* of any spec that it has had */
    VEC(struct verdict) verdicts;
    bool is_stale; /* its specs are to be shaped afresh, and no other joins it */

    /* The rest is this module's. */
    size_t users;
    struct buf key;
    struct arena arena;
    LIST_ENTRY(cohort) place;
};

struct cohort_set {
    struct cohort **items;
    size_t count, capacity;
};

void cohort_set_done(struct cohort_set *cohorts);

struct cohorts *cohorts_new(void);
/* None may be left. */
void cohorts_free(struct cohorts *cohorts);

struct cohort *cohort_join(struct controller *controller, const JobSpec *spec);
/* Takes NULL too. */
void cohort_leave(struct controller *controller, struct cohort *cohort);
void cohort_note_verdict(struct cohort *cohort, struct verdict verdict);

/* Appends them all, the stale ones too. */
void cohorts_all(const struct controller *controller, struct cohort_set *cohorts);
void cohort_make_stale(struct controller *controller, struct cohort *cohort);
bool cohorts_have_stale(const struct controller *controller);
