/* A large array, while its tasks are being made in stints.
 *
 * Its ids are set aside at once. Nobody sees it, and nothing of it is stored, until it is whole. */
#pragma once

#include "daemon/controller/core/errands.h"
#include "daemon/controller/tables/job.h"

struct array_draft {
    struct errand errand;
    uint32_t id;
    struct spec *spec;
    Job *model;
    struct numbers indexes;
    struct submission *submission; /* NULL once it has been taken */
    uint32_t made;
    struct batch batch; /* of the tasks that have been made */
};

/* Copies the model, takes over the indexes, and counts as a user of the spec. */
struct array_draft *array_draft_new(struct controller *controller, uint32_t id, struct spec *spec, const Job *model,
                                    struct numbers *indexes);
/* Does one stint. True once all its tasks have been made. */
bool array_draft_advance(struct controller *controller, struct array_draft *draft);
/* Has the spec and the tasks stored, and hands them over. */
struct submission *array_draft_take(struct controller *controller, struct array_draft *draft);

/* Fills in one job of a new submission. `indexes` is empty for a job that is no array. */
struct job *submission_make_job(struct submission *submission, uint32_t index, struct spec *spec, const Job *model,
                                const struct numbers *indexes);
