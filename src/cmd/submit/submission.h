/* submission: what sbatch, srun and salloc share: describing a job, submitting it and waiting for its allocation.
 *
 * Each submission carries a random token. If the controller restarts before it answers, the submission is sent again,
 * and the token keeps it from becoming two jobs. */
#pragma once

#include "cmd/submit/components.h"
#include "cmd/submit/ownership.h"
#include "lib/client/client.h"

/* Fills in where and by whom the job was asked for, and prints any warning about its options. */
bool submission_complete(struct parser *parser, const char *const *words, size_t count, const char *default_name,
                         struct error *err);

/* Survives a restart of the controller without making the job twice. `payload` may be NULL. */
const Submitted *submit(struct client *client, const struct components *components, Payload *payload,
                        struct error *err);
/* For --test-only. */
void say_estimate(const Submitted *submitted);

/* Submits an srun or salloc job, waits for it and, unless it has no shell, takes ownership. `first_step` is as in
 * Submit, or NULL. */
const Allocation *allocation_obtain(struct client *client, const struct components *components, StepCreate *first_step,
                                    struct ownership *ownership, struct error *err);
/* 1, unless SLURM_EXIT_ERROR or SLURM_EXIT_IMMEDIATE chooses another. */
int exit_code_for_error(bool is_for_immediate);
/* Returns that exit code. */
int say_no_allocation(const char *context, const struct client *client, const struct error *err);
