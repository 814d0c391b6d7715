/* prompt: what scontrol and sacctmgr do when they are given no command: they read commands from standard input. */
#pragma once

#include "lib/base/vec.h"

/* Runs each line of standard input until its end, or "quit". Returns the exit status. */
int prompt_for_commands(int (*run)(void *context, const struct words *words), void *context);
