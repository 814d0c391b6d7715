/* node_states: Slurm's words for how a node stands. It has one base state and any number of flags, of which sinfo makes
 * one word and at most one suffix. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

/* "mix~", or in full "mixed~". */
void format_node_state(struct buf *out, const NodeInfo *node, bool in_full);
/* "mixed" */
const char *node_state_name(const NodeInfo *node);
/* sinfo lists the greatest first. */
int node_state_rank(const NodeInfo *node);
/* "MIXED+DRAIN" */
void format_node_flags(struct buf *out, const NodeInfo *node);
/* What it becomes after its reboot, such as "DOWN"; or "". */
const char *node_next_state(const NodeInfo *node);

/* For a word of `sinfo -t`, such as "idle" or "drain", or a start of one. */
bool is_node_state(const char *word);
bool node_is_in_state(const NodeInfo *node, const char *word);
/* Those of the words that Slurm lists after a wrong one. */
#define LISTED_NODE_STATES                                                                                             \
    "unknown,down,idle,allocated,mixed,future,drain,drained,draining,no_respond,reserved,planned,blocked,cloud,"       \
    "completing,powering_down,powered_down,power_down,powering_up,power_up,inval,fail,maint,reboot,reboot^,external,"  \
    "dynamic_future,dynamic_norm"

bool node_is_busy(const NodeInfo *node);
/* Whether its free CPUs count as idle, as those of a reserved node do. */
bool node_is_open(const NodeInfo *node);
/* It has no agent, though it should have. */
bool node_is_silent(const NodeInfo *node);
