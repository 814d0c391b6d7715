/* A daemon's log: one dated line on standard error. */
#pragma once

#include "base/util.h"

void log_line(const char *format, ...) PRINTF(1, 2);
/* The same, for what a stranger can cause. Past a few lines a second, they are only counted. */
void log_refusal(const char *format, ...) PRINTF(1, 2);
