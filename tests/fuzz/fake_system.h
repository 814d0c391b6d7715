/* The machine that the supervisor's fuzzer runs on. The linker puts it in place of the real one: see meson.build.
 *
 * No process is ever started or signalled. A fork only gives an id, which is above any that the kernel has, and the
 * fuzzer says when that "process" ends. Since no child runs, nothing that a message names is ever opened. Time passes
 * only when the fuzzer says so, and nothing waits. */
#pragma once

#include <sys/types.h>

#include "lib/base/vec.h"

enum { FAKE_OWNER = 1234 };

/* Returns the descriptor from which the supervisor reads its signals. */
int fake_system_begin(void);
void fake_system_end(void);

void fake_pass_time(int64_t ms);
void fake_signal_supervisor(int number);
/* The user that the next caller is. The supervisor's own is root. */
void fake_set_caller(uid_t uid);
void fake_fail_next_fork(void);
/* Each picks one by a number of any size, if there is any. */
void fake_end_child(size_t which, int status);
/* The child's end of a PMI socket or of the connection to berth-pmix; or -1. */
int fake_child_socket(size_t which);
/* The next poll finds a task calling on the newest PMIx port. */
void fake_call_pmix(void);
