/* Telling the node's probe which GPUs the job and each of its steps have.
 *
 * The probe sets a claim's clocks, keeps count of its use, and puts the clocks back when the claim ends or the
 * supervisor does. A claim is known by its step's id; STEP_BATCH stands for the whole job.
 *
 * The probe calls drivers, and so may hang. Nothing here waits for it. A question is pending until it is answered or
 * its time is up, and whoever asked looks again on each turn of the loop. If the probe is replaced, the new one is told
 * of every claim and asked each pending question. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/poller.h"

struct gpu_claims;

/* `cgroup_name` is the job's, or "". */
struct gpu_claims *gpu_claims_new(const struct run *run, const char *cgroup_name);
void gpu_claims_free(struct gpu_claims *claims);

void gpu_claims_watch(struct gpu_claims *claims, struct poller *poller);
/* Only an agent can replace a probe, so without one a lost probe is not waited for. */
void gpu_claims_advance(struct gpu_claims *claims, bool has_agent);
/* The cluster is going down: from now on, nothing waits for a hung probe to be replaced. */
void gpu_claims_hurry(struct gpu_claims *claims);

/* Claims these of the node allocation's GPUs, if there is anything to set or to count. BEGIN is then pending while the
 * probe sets them. `tuning` may be NULL, and is borrowed. All the functions below do nothing where there is no claim.
 */
void gpu_claims_begin(struct gpu_claims *claims, uint32_t step_id, uint64_t gpus, const Tuning *tuning);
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
