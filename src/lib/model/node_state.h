/* The state of a node, as tables of state by event.
 *
 * It has four parts, which change apart from each other: a node can be drained, down, silent and off all at once, and
 * putting one right leaves the others. It starts jobs only when it is UP, NOT_DRAINED, CONNECTED and ON. One that is
 * OFF or GOING_UP is given jobs too, which wait for it. */
#pragma once

#include "lib/base/util.h"
#include "lib/model/power.pb-c.h"

/* A node that is down has lost its jobs. */
enum node_down {
    NODE_UP,
    NODE_DOWN,     /* until a person resumes it */
    NODE_GIVEN_UP, /* for silence or a revoked key, so it may come back by itself */
};

/* A node that is drained keeps its jobs, and takes no more. */
enum node_drain {
    NODE_NOT_DRAINED,
    NODE_DRAINED,  /* until a person resumes it */
    NODE_ON_TRIAL, /* until it shows that it can start jobs again */
    NODE_FAILING,  /* until a person resumes it; UNDRAIN is not enough */
};

/* Whether its agent is there. This part is not stored. */
enum node_link {
    NODE_ABSENT, /* it has never come, or has been given up */
    NODE_CONNECTED,
    NODE_LEAVING, /* its machine is being stopped */
    NODE_SILENT,  /* it has gone, and SlurmdTimeout is running */
};

struct node_state {
    enum node_down down;
    enum node_drain drain;
    enum node_link link;
    Power power;
};

enum node_event {
    /* By a person, with scontrol. Any of these ends a trial, since the person has taken over. */
    NODE_SET_DOWN,
    NODE_SET_DRAIN,
    NODE_SET_FAIL,
    NODE_SET_RESUME,
    NODE_SET_UNDRAIN,
    NODE_SET_REASON,
    /* By what its jobs have met. */
    NODE_FAULT, /* such as a prolog that failed */
    NODE_LAUNCH_FAULT,
    NODE_TRIAL_PASSED,
    /* By its agent. */
    NODE_AGENT_CAME,
    NODE_AGENT_WENT,
    NODE_AGENT_LEAVES,
    NODE_GIVE_UP,
    NODE_RETURN,   /* ReturnToService lets it back, or it has joined again */
    NODE_REBOOTED, /* while it was given up, and ReturnToService does not let it back */
    /* By the switching of its power. */
    NODE_SWITCH_OFF,
    NODE_IS_OFF,
    NODE_SWITCH_ON,
    NODE_REBOOT,
    NODE_WOKE, /* from being off, or from a reboot */
    NODE_WAKE_FAILED,
    NODE_REBOOT_FAILED,
    NODE_EVENTS
};

/* Any event can happen in any state, though it may change nothing. */
struct node_state node_state_after(struct node_state state, enum node_event event);

static inline bool node_state_is_in_service(struct node_state state)
{
    return state.down == NODE_UP && state.drain == NODE_NOT_DRAINED;
}
