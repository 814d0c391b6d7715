/* A daemon's log: one dated line on standard error. */
#pragma once

#include "base/util.h"

void log_line(const char *format, ...) PRINTF(1, 2);
