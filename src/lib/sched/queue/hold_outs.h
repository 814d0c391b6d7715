/* hold_outs: how long a job turns down placements with worse links or more switches than it asked for.
 *
 * A job's patience runs from the first such offer, so that a long queue does not use it up. A pass tries only the first
 * job of a shape. So the offer is remembered for the shape, and the jobs behind count their patience from the same
 * time, for as long as every pass repeats the offer. */
#pragma once

#include "lib/sched/queue/ticket.h"

struct hold_outs;

struct hold_outs *hold_outs_new(void);
/* The original must not change while the copy lives. */
struct hold_outs *hold_outs_copy(const struct hold_outs *original);
void hold_outs_free(struct hold_outs *hold_outs);

void hold_outs_begin_pass(struct hold_outs *hold_outs);
/* The ticket's job could start now if it relaxed its demand. Returns when it will do so, which may have come. */
int64_t hold_outs_offer(struct hold_outs *hold_outs, const struct ticket *ticket, int64_t now);
/* Nothing worse is free for the shape either, or none of its jobs is left. */
void hold_outs_withdraw_offer(struct hold_outs *hold_outs, const struct shape *shape);

/* When the job will relax its demand; 0 unless it has turned an offer down. */
int64_t hold_out_end(const struct sched_job *job, const struct shape *shape);
