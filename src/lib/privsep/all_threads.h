/* Running a function in every thread of the process.
 *
 * Linux keeps capabilities, secure bits and no_new_privs for each thread, and a thread can change only its own. A
 * controller that gives up root at its first token already has threads. glibc spreads setuid(2) in the same way. */
#pragma once

#include "lib/base/util.h"

/* Returns 0 or an errno. It runs in a signal handler, so it may only make system calls. */
typedef int thread_action(const void *context);

/* False, with errno set, if the action failed in some thread or a thread did not respond. No thread may be started
 * meanwhile. */
bool all_threads_run(thread_action *action, const void *context);
