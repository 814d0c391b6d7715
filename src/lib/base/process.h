/* Starting, finding and ending processes. */
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "lib/base/buf.h"
#include "lib/base/vec.h"

/* Gives a child that is about to exec the default signal handling and an empty mask. */
void process_reset_signals(void);
/* Lets this process open as many files as it is allowed to. */
void process_raise_file_limit(void);

/* When the process started, in clock ticks since boot: with its id, this names it for good. 0 if it is gone. */
uint64_t process_start_ticks(pid_t pid);
bool process_is_running(pid_t pid, uint64_t start_ticks);
bool process_is_below(pid_t pid, pid_t ancestor);
/* Whether it is in a cgroup of that name, or below one. */
bool process_is_in_cgroup(pid_t pid, const char *name);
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
/* Appends the live members of a session. */
void process_session_members(pid_t session, struct numbers *pids);
/* For a signal that all the tasks of a job are being sent. It carries the job's id, so that an srun which gets it too
 * knows not to pass it on. */
void process_signal_with_job(pid_t pid, int number, uint32_t job_id);
/* Whether SIGKILL has been sent to it, so that it will soon be gone. */
bool process_is_being_killed(pid_t pid);
/* "process 12 and 3 more outlived SIGKILL by 60 s". There must be some. */
void process_format_survivors(struct buf *out, const struct numbers *pids, uint32_t seconds);
/* Waits for any process to end. False if it is still there after the time. */
bool process_await_end(pid_t pid, int timeout_ms);

char *machine_host_name(struct arena *arena);
uint64_t machine_memory_mb(void);
void machine_read_load(uint32_t *hundredths, uint64_t *free_mem_mb);
/* "HOST:STATE", which tells one state directory from any other. */
const char *machine_origin(struct arena *arena, const char *state);
/* Changes whenever the machine boots. */
const char *machine_boot_id(struct arena *arena);

/* Runs a program, given by its path, and appends what it prints. False unless it succeeds; errno is ETIMEDOUT if it
 * had to be killed. */
bool process_capture(const char *const *words, int timeout_ms, size_t limit, struct buf *out);
