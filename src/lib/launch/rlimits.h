/* The resource limits (ulimit) that a job can inherit. */
#pragma once

#include "lib/base/error.h"

/* Reads "ALL", "NONE" or a list such as "CORE,MEMLOCK" into a mask with a bit for each RLIMIT_*. */
bool limits_parse(const char *text, uint32_t *mask, struct error *err);
