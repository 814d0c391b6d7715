/* sleep: whether a node that can be given a job must first be woken.
 *
 * It never decides whether a job fits, only where it goes: to nodes that are awake if those are enough, then also to
 * those that are waking, and last to those that are asleep. */
#pragma once

enum node_sleep { NODE_AWAKE, NODE_WAKING, NODE_ASLEEP, SLEEP_LEVELS };
