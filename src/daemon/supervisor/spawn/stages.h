/* The stages by which a child of the supervisor becomes one of the job's processes, and the plugins that act in them.
 *
 * Every such child passes through the same stages in the same order. In each, the plugins that apply to its kind act in
 * the order of their table in job_spawn.c, and then the function that whoever started it has for that stage. A feature
 * of launching, such as a mount namespace, is thus one more plugin, and holds for every way in which a process starts.
 */
#pragma once

#include "daemon/supervisor/confine/confine.h"
#include "daemon/supervisor/core/user.h"
#include "lib/base/env.h"
#include "lib/node/session.h"

enum spawn_stage {
    /* As root. Nothing that the user has named may be opened here. A failure is the node's. */
    STAGE_ISOLATE,    /* it gets its process group and standard streams, and all other descriptors are closed */
    STAGE_ENTER,      /* it joins cgroups */
    STAGE_PRIVILEGED, /* whatever else needs root */
    STAGE_DROP_ROOT,  /* it joins the mount namespace, and becomes the user with the default handling of signals */
    /* As the user. A failure is the job's. */
    STAGE_LIMITS,      /* umask and resource limits */
    STAGE_STREAMS,     /* the files of --input, --output and --error */
    STAGE_PLACE,       /* CPUs and working directory */
    STAGE_ENVIRONMENT, /* what it inherits, and the job's variables */
    STAGE_TASK_INIT,   /* programs that may change the environment */
    STAGE_COMMAND,     /* the last variables, and the words to run */
    STAGE_EXEC,        /* it runs them, or does its work; if nothing fails or execs, it exits with 0 */
    SPAWN_STAGES,
};

static inline bool stage_is_the_nodes(enum spawn_stage stage)
{
    return stage <= STAGE_DROP_ROOT;
}

enum process_kind {
    PROCESS_SCRIPT = 1 << 0,
    PROCESS_TASK = 1 << 1,
    PROCESS_TASK_EPILOG = 1 << 2,
    PROCESS_HELPER = 1 << 3, /* Berth's own code, as the user: sbcast's receiver, berth-pmix, the writer of a note */
    /* The Prolog, the Epilog or MPS's keeper. It stays root, and is no descendant of the supervisor: no signal for the
     * job reaches it, and a daemon that it starts is not taken for part of the job. No process of the job may exist
     * just then. */
    PROCESS_SITE_HOOK = 1 << 4,

    PROCESS_COMMANDS = PROCESS_SCRIPT | PROCESS_TASK,
    PROCESS_USER_PROGRAMS = PROCESS_COMMANDS | PROCESS_TASK_EPILOG,
    PROCESS_ALL_OF_USER = PROCESS_USER_PROGRAMS | PROCESS_HELPER,
};

enum process_grouping {
    GROUPING_NONE, /* it stays in the supervisor's process group */
    GROUPING_OWN_GROUP,
    GROUPING_OWN_SESSION,
    GROUPING_OWN_TERMINAL, /* a session whose terminal is its standard input */
};

struct container_use {
    const Container *container; /* or NULL */
    uint32_t step_id;
    uint64_t open_gpus; /* of the node allocation's: those that it may open */
    uint64_t gpus;      /* and those that it is pointed at */
    const char *script; /* a file that it must see at its own path; or NULL */
    int pmi_fd;         /* or -1 */
};

struct memory_use {
    uint64_t step_mb; /* what its step asked for; 0 if it shares the job's */
    const char *bind; /* a task's --mem-bind; or NULL */
    uint32_t rank, local_rank;
};

struct child;

/* False, with the error set, ends the child. */
typedef bool stage_function(struct child *child, struct error *err);

enum { MAX_KEPT_FDS = 2 };

/* What to start. It need last only until the fork. */
struct job_process {
    enum process_kind kind;
    enum process_grouping grouping;
    /* Three descriptors, of which -1 stands for /dev/null; or NULL to keep the supervisor's, and so the node's log. */
    const int *streams;
    int kept_fds[MAX_KEPT_FDS];  /* at their own numbers, and still closed on exec; one below 3 is none */
    const struct cgroup *cgroup; /* or NULL */

    /* These are for the user's programs. */
    const Inheritance *inheritance; /* or NULL */
    const char *work_dir;
    bool is_bound;
    const uint64_t *cpus;    /* of the node allocation's; NULL for all */
    const char *task_prolog; /* srun's own; or NULL */
    struct container_use container;
    struct memory_use memory;

    /* The starter's own part. Any function may be NULL. */
    stage_function *stages[SPAWN_STAGES];
    void (*tell_failure)(const struct child *child, enum spawn_stage stage, const struct error *err);
    const void *context;
};

/* From --x11. Zeroed means none. */
struct job_display {
    uint32_t number;
    char authority[PATH_MAX]; /* the file that has its cookie */
};

/* What the plugins know of the job. */
struct spawn_job {
    const struct run *run;
    struct confine *confine;
    struct user user;
    struct job_display display;
    int session; /* the socket that keeps PAM's open; or -1 */
    struct session_limits session_limits;
    int mount_namespace; /* or -1. Every child keeps it until it has joined it */
};

/* The process on its way through the stages. */
struct child {
    const struct spawn_job *job;
    const struct job_process *process;
    struct env env;
    struct words command;
    int failure_status; /* to exit with if a stage fails */
};

/* Any function may be NULL. */
struct spawn_plugin {
    /* In the supervisor, after the Prolog and before any process of the user's. A failure is the node's. */
    bool (*job_init)(struct spawn_job *job, struct error *err);
    /* In the supervisor, when the last of those has gone, even if job_init() was never called. It returns false while
     * there is more to undo, and must bear being called again. */
    bool (*job_exit)(struct spawn_job *job);

    enum process_kind kinds;
    stage_function *stages[SPAWN_STAGES];
};
