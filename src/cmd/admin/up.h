/* The options of `berth up`, which `berth serve` takes too. */
#pragma once

#include "lib/options/options.h"

struct up_options {
    const char *conf, *state; /* each may be NULL */
    bool emulate;
};

extern const struct command_syntax up_syntax;
