/* How a daemon starts. Its standard output is read by `berth up`: any text is for the user, and a NUL says that the
 * daemon is ready. Its standard error is its log. */
#pragma once

#include "lib/base/error.h"

bool daemon_begin(const char *pid_file, const char *log_file, struct error *err);
void daemon_ready(void);
/* Tells the user, and returns the exit status. */
int daemon_fail(const struct error *err);
