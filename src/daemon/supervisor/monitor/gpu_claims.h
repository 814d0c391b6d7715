/* Telling the node's probe which GPUs the job and each of its steps have.
 *
 * The probe sets a claim's clocks, keeps count of its use, and puts the clocks back when the claim ends or the
 * supervisor does. A claim is known by its step's id; STEP_BATCH stands for the whole job.
 *
 * The probe calls drivers, and so may hang. Nothing here waits for it. A question is pending until it is answered or
 * its time is up, and whoever asked looks again on each turn of the loop. If the probe is replaced, the new one is told
 * of every claim and asked each pending question.
 *
 * On an emulated node, claims are dormant until the job sets a GPU or puts a load on one, so that a job that does
 * neither needs no probe. Its GPUs are known to be idle until then, and questions are answered here. */
#pragma once

#include "daemon/supervisor/confine/confine.h"
#include "daemon/supervisor/core/journal.h"
#include "lib/base/poller.h"

struct gpu_claims;

struct gpu_claims *gpu_claims_new(const struct run *run, const struct confine *confine, struct journal *journal);
void gpu_claims_free(struct gpu_claims *claims);

void gpu_claims_watch(struct gpu_claims *claims, struct poller *poller);
/* Only an agent can replace a probe, so without one a lost probe is not waited for, except by a job that cannot start
 * without its limits. */
void gpu_claims_advance(struct gpu_claims *claims);
/* The cluster is going down: from now on, nothing waits for a hung probe to be replaced. */
void gpu_claims_hurry(struct gpu_claims *claims);

/* Claims these of the node allocation's GPUs, if there are any. BEGIN is then pending while the probe sets them, or
 * notes the cgroup that it is to limit and remove. `step` is NULL for the job, and `tuning` may be; both are borrowed.
 * All the functions below do nothing where there is no claim. */
void gpu_claims_begin(struct gpu_claims *claims, uint32_t step_id, const StepAlloc *step, uint64_t gpus,
                      const Tuning *tuning);
/* Has the job's cgroup, which must have been made, limited to its part of each GPU. LIMIT is then pending. */
void gpu_claims_limit(struct gpu_claims *claims);
/* By these, the probe tells the step's processes from the job's others. */
void gpu_claims_note_tasks(struct gpu_claims *claims, uint32_t step_id, const struct numbers *pids);
/* Ends the dormancy. */
void gpu_claims_wake(struct gpu_claims *claims);
/* What was claimed; 0 and NULL where there is no claim. */
uint64_t gpu_claims_gpus(const struct gpu_claims *claims, uint32_t step_id);
const StepAlloc *gpu_claims_step(const struct gpu_claims *claims, uint32_t step_id);
/* Words for the owner, once the probe has found that it stays over its part; until then "". */
const char *gpu_claims_excess(const struct gpu_claims *claims, uint32_t step_id);
/* Appends what the owner should be told about the settings. */
void gpu_claims_format_settings(struct buf *out, const struct gpu_claims *claims, uint32_t step_id);
/* Asks for the figures so far of every claim. */
void gpu_claims_read_all(struct gpu_claims *claims);
bool gpu_claims_any_is_reading(const struct gpu_claims *claims);
/* Gives the GPUs up, and asks for the totals. */
void gpu_claims_end(struct gpu_claims *claims, uint32_t step_id);
/* Call when the answer to that has been used. */
void gpu_claims_forget(struct gpu_claims *claims, uint32_t step_id);

bool gpu_claims_is_pending(const struct gpu_claims *claims, uint32_t step_id, Claim__Action question);
/* The answer to the latest question of that kind, or NULL. It lasts until the next call that is not const. */
const ClaimAnswer *gpu_claims_answer(const struct gpu_claims *claims, uint32_t step_id, Claim__Action question);
/* Adds an answer's figures. Does nothing for NULL. */
void gpu_claims_add_usage(Usage *usage, const ClaimAnswer *answer);
