/* settings: turns the text of slurm.conf's own keys into the flags, enums and numbers that code decides by. */
#pragma once

#include "lib/conf/loader.h"

/* Call once, after every key has been set. */
void settings_derive(struct loader *loader);
