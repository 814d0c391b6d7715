/* starter_config: writes a config for this machine, or for a typical server with eight GPUs, where `berth up` is given
 * none. */
#pragma once

#include <stdbool.h>

/* Returns the exit status. */
int probe_write_config(const char *dir, bool emulate);
