/* The nodes as they are now: one for each that the config declares, in the same order.
 *
 * Any module may read a node. The comments say which module changes each member. Its state, which is the status's
 * `down`, `given_up`, `drain`, `launch_fault`, `fail` and `power` together with `link`, is changed only by
 * node_apply(). */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"
#include "daemon/controller/tables/job.h"
#include "lib/model/node_state.h"

/* In bytes, of a reason, a comment or the like. */
enum { LONGEST_NODE_NOTE = 4096 };

struct live_node {
    uint32_t index;      /* among the cluster's nodes and the scheduler's; a new config may change it */
    NodeStatus *status;  /* whoever changes this calls node_store() */
    struct job_set jobs; /* that have not ended here; jobs/run.c */

    /* nodes/lifecycle.c */
    enum node_link link;
    struct peer *agent;  /* while it is CONNECTED or LEAVING */
    int64_t away_since;  /* while it is SILENT */
    int64_t expected_by; /* when it counts as out of service, if this controller has yet to hear from it; else 0 */
    uint64_t gpus_out;   /* of service */

    /* agents/enrol.c */
    Register *enrolment; /* its agent's latest, without the runs; or NULL */
    int64_t agent_start_time;
    uint32_t reports_to_come; /* of those that its agent had kept until then */
    bool rebooted;            /* since its hardware was stored */

    /* nodes/power.c, jobs/waking.c and power/ */
    int64_t idle_since;    /* if it has no job */
    bool is_awaited;       /* one of its jobs may be CONFIGURING */
    bool told_agent;       /* of the change of power that is under way, since it enrolled */
    uint64_t action_batch; /* 1 more than the number of the batch that the change's program follows; or 0 */

    uint32_t conditions;   /* bits of enum trigger_event, or 0 before the first look; nodes/events.c */
    Contact *contact;      /* NULL until it has had an agent; nodes/contact.c */
    VEC(Attempt) stale;    /* runs that should not be there and are being killed; nodes/stale.c */
    NodeHealth *health;    /* the last from this agent, without its hardware, or NULL; agents/health.c */
    struct buf setup;      /* the frame that this agent last got; nodes/setup.c */
    struct buf mismatches; /* between the config and the hardware, for people; nodes/hardware.c */
};

/* It is empty until nodes_follow(). */
struct node_table *node_table_new(void);
void node_table_free(struct node_table *table);
/* Makes the table match the controller's cluster. A node that is no longer there is freed, and must have no agent. */
void nodes_follow(struct controller *controller);
/* Takes over the stored status. SlurmdTimeout starts afresh for a node that was there before. */
void node_load(struct controller *controller, struct live_node *node, NodeStatus *status);
void node_store(struct controller *controller, const struct live_node *node);

size_t nodes_count(const struct controller *controller);
struct live_node *node_at(const struct controller *controller, size_t index);
/* NULL if the config has no such node. */
struct live_node *node_find(const struct controller *controller, const char *name);
/* The node of one of a job's node_allocs. NULL if it has been taken out of the config. */
struct live_node *node_of_job(const struct controller *controller, const struct job *job, size_t node_index);
/* The index of the node among the node_allocs of one of its jobs. */
size_t node_index_in(const struct live_node *node, const struct job *job);
/* The node as the config declares it. */
const struct node *node_declared(const struct controller *controller, const struct live_node *node);
