/* launch_rules: the keys of slurm.conf that say how a node starts a job's processes, and the words of their values. */
#pragma once

#include "lib/base/keywords.h"

/* CpuBind on a node or a partition, or the same in TaskPluginParam. Each word that is printed is one of --cpu-bind's.
 */
enum default_binding {
    BINDING_NOT_SET,
    BINDING_NONE,
    BINDING_SOCKETS,
    BINDING_LDOMS,
    BINDING_CORES,
    BINDING_THREADS,
};

/* These are bits, and travel in messages. */
enum cpu_governor {
    GOVERNOR_NOT_SET = 0,
    GOVERNOR_CONSERVATIVE = 1 << 0,
    GOVERNOR_ON_DEMAND = 1 << 1,
    GOVERNOR_PERFORMANCE = 1 << 2,
    GOVERNOR_POWER_SAVE = 1 << 3,
    GOVERNOR_USER_SPACE = 1 << 4,
    GOVERNOR_SCHED_UTIL = 1 << 5,

    DEFAULT_GOVERNORS = GOVERNOR_ON_DEMAND | GOVERNOR_PERFORMANCE | GOVERNOR_USER_SPACE,
};

/* PropagatePrioProcess: whose nice value a task has. */
enum propagate_priority { PRIORITY_OF_DAEMON = 0, PRIORITY_OF_COMMAND = 1, PRIORITY_BELOW_DAEMON = 2 };

extern const struct keywords default_binding_words, cpu_governor_words, propagate_priority_words;

struct launch_rules {
    /* As written. */
    const char *namespace_type, *tmp_fs, *x11_parameters;
    enum cpu_governor cpu_governor;
    uint32_t cpu_governors; /* of the same */
    enum propagate_priority propagate_priority;
    uint32_t vsize_percent;
    bool uses_pam;

    /* Derived. */
    bool has_namespaces; /* on some node */
    bool limits_vsize, opens_pam_session;
    bool allows_x11, home_xauthority;
    bool tunes_batch, tunes_interactive; /* those steps have their CPUs' clocks set too */
    enum default_binding binding;
};
