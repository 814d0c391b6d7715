/* Control groups. A group has several roles, and each is played in whichever hierarchy, of version 1 or 2, can play it
 * on this machine. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

/* The group that tracks processes is also the one that freezes them. A GPU's memory can be limited only in version 2,
 * and its controllers are not handed down here: see dmem.h. */
enum cgroup_role {
    CGROUP_TRACKING,
    CGROUP_DEVICES,
    CGROUP_CPUS,
    CGROUP_MEMORY,
    CGROUP_PIDS,
    CGROUP_GPU_MEMORY,
    CGROUP_ROLES
};

/* A directory for each role, or NULL. Several may be the same. */
struct cgroup {
    const char *dirs[CGROUP_ROLES];
};

struct cgroup cgroup_child(struct arena *arena, const struct cgroup *parent, const char *name);
/* Appends each different directory. */
void cgroup_list_dirs(const struct cgroup *group, struct words *dirs);
/* Its parent must hold no process, unless it is a root. */
bool cgroup_make(const struct cgroup *group, struct error *err);
/* The same for one that several jobs lie below, and that is left as it is if it is there. */
bool cgroup_make_shared(const struct cgroup *group, struct error *err);
/* For a process with one thread. */
bool cgroup_join(const struct cgroup *group, struct error *err);
bool cgroup_add(const struct cgroup *group, pid_t pid, struct error *err);

/* These three do nothing without their role. */
/* Of processes and threads together. */
bool cgroup_set_max_pids(const struct cgroup *group, uint64_t count, struct error *err);
/* By the operating system's numbers. Those that the parent lacks are left out, unless that is all of them. */
bool cgroup_set_cpus(const struct cgroup *group, const struct numbers *cpus, struct error *err);

struct memory_limits {
    uint64_t kept_mb;          /* the last to be reclaimed */
    uint64_t ram_mb, total_mb; /* 0 for no limit; the second counts swap too */
    int swappiness;            /* or -1 */
};

bool cgroup_set_memory(const struct cgroup *group, struct memory_limits limits, struct error *err);
uint64_t cgroup_oom_kills(const struct cgroup *group);
/* These two are 0 if they cannot be read. The first leaves out cached files, and the second does not. */
uint64_t cgroup_used_kb(const char *dir);
uint64_t cgroup_peak_kb(const char *dir);
/* Changes the limit of a group that is in use; 0 lifts it. It fails, and kills nothing, if what can be reclaimed is
 * not enough to get below it. */
bool cgroup_change_ram(const char *dir, uint64_t ram_mb);

/* False if the directory is NULL, is not there or has no freezer. */
bool cgroup_freeze(const char *dir, bool frozen);
/* For a process of a frozen job that has been sent SIGKILL. */
void cgroup_let_die(const char *dir, pid_t pid);

/* Appends the processes in the directory and below it. */
void cgroup_list_processes(const char *dir, struct numbers *pids);
/* Whether there is any, even one that cannot be seen from here. For version 2. */
bool cgroup_is_populated(const char *dir);
/* Removes the directory and those below it. If processes are in the way, it kills them and returns false. */
bool cgroup_remove(const char *dir);
/* The same, but the directory itself stays. For version 2. */
bool cgroup_empty(const char *dir);
/* Removes each of the directories, but only empties the one that is `kept`, which may be "". */
bool cgroup_remove_dirs(const char *const *dirs, size_t count, const char *kept);
bool cgroup_remove_all(const struct cgroup *group);
