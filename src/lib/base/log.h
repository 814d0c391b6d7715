/* A daemon's log: one dated line on standard error.
 *
 * The file may be renamed at any time, as logrotate does. A process that follows it checks before each line that
 * standard error is still the file of that name, so it needs no signal. */
#pragma once

#include "lib/base/util.h"

void log_line(const char *format, ...) PRINTF(1, 2);
/* The same, for what a stranger can cause. Past a few lines a second, they are only counted. */
void log_refusal(const char *format, ...) PRINTF(1, 2);

/* Names the file that standard error is, and ignores SIGHUP and SIGUSR2. A pipe or a terminal is never replaced. */
void log_follow(const char *path);
/* For a process that may no longer open its own log. `open_log` gives a descriptor for it or -1, and must be safe in a
 * signal handler. */
void log_open_with(int (*open_log)(void));
/* Opens the followed file again if it has been renamed or removed. Safe in a signal handler. */
void log_reopen(void);
/* Has SIGHUP and SIGUSR2 do that. Not for a process whose forks get another standard error. */
void log_reopen_on_signals(void);
