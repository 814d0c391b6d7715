/* power_rules: what the config says of switching nodes off and on. It is a part of lib/model/cluster.h. */
#pragma once

#include "lib/base/util.h"

/* A program that switches or reboots nodes: a PowerAction line, or the path that a key such as SuspendProgram has. */
struct power_action {
    const char *name;         /* the action's, or else the key's */
    const char *const *words; /* the path, then any arguments */
    size_t word_count;        /* 0 in emulation, where it is not to be run and Berth plays its part */
    bool runs_on_node;        /* and not beside the controller */
};

/* Each may be UNLIMITED. */
struct power_times {
    uint32_t suspend_time_s, suspend_timeout_s, resume_timeout_s;
};

struct power_rules {
    /* As written. */
    const char *suspend_text, *resume_text, *resume_fail_text, *reboot_text;
    const char *excluded_nodes, *excluded_partitions, *excluded_states;
    struct power_times times;
    uint32_t suspend_rate, resume_rate; /* nodes in a minute; 0 for any number */

    /* Derived. An action that is not set is NULL. */
    const struct power_action *suspend, *resume, *resume_fail, *reboot;
    const struct power_action *actions; /* the PowerAction lines */
    size_t action_count;
    bool is_automatic;     /* some node is switched off when it has been idle */
    bool idles_on_suspend; /* idle_on_node_suspend */
    bool keeps_exclusions; /* KeepPowerSaveSettings */
};

/* The words of SuspendExcStates. */
#define EXCLUDABLE_STATES                                                                                              \
    "CLOUD,DOWN,DRAIN,DYNAMIC_FUTURE,DYNAMIC_NORM,FAIL,INVALID_REG,MAINT,MAINTENANCE,NOT_RESPONDING,PLANNED,RESERVED"
