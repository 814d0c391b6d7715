/* What /proc says of processes. */
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "lib/base/buf.h"
#include "lib/base/vec.h"

/* When the process started, in clock ticks since boot: with its id, this names it for good. 0 if it is gone. */
uint64_t process_start_ticks(pid_t pid);
bool process_is_running(pid_t pid, uint64_t start_ticks);
bool process_is_below(pid_t pid, pid_t ancestor);
/* Whether it is in a cgroup of that name, or below one. */
bool process_is_in_cgroup(pid_t pid, const char *name);
/* The same in two halves, to ask about many names. The text is "" if it cannot be seen. */
const char *process_cgroups(struct arena *arena, pid_t pid);
bool cgroups_include(const char *cgroups, const char *name);
/* "" if it cannot be seen. */
const char *process_name(struct arena *arena, pid_t pid, uid_t *uid);

struct process_use {
    uint64_t user_us, system_us; /* with those of the children that it has reaped */
    uint64_t rss_kb;
    uint32_t parent;
};

bool process_measure(pid_t pid, struct process_use *use);
/* Its share of the memory that cannot be dropped to make room. Far slower to find than `rss_kb`. */
uint64_t process_own_memory_kb(pid_t pid);

/* Appends every process below `pid`, each after its parent. */
void process_descendants(pid_t pid, struct numbers *pids);
/* The same, and the parent of each. */
void process_descendants_with_parents(pid_t pid, struct numbers *pids, struct numbers *parents);
/* Appends the live members of a session. */
void process_session_members(pid_t session, struct numbers *pids);
/* Whether SIGKILL has been sent to it, so that it will soon be gone. */
bool process_is_being_killed(pid_t pid);
/* "process 12 and 3 more outlived SIGKILL by 60 s". There must be some. */
void process_format_survivors(struct buf *out, const struct numbers *pids, uint32_t seconds);
