/* scontrol and sacctmgr with no command. */
#pragma once

#include "lib/base/vec.h"

/* Runs each line of standard input until its end, or "quit". Returns the exit status. */
int prompt_for_commands(int (*run)(void *context, const struct words *words), void *context);
