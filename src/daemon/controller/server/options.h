/* How a controller was started. */
#pragma once

#include <stdbool.h>

struct server_options {
    const char *state;
    const char *conf;   /* the path of slurm.conf */
    const char *origin; /* "HOST:STATE" */
    bool emulate;
    bool was_deposed; /* it has run itself afresh, so nobody is waiting to hear how it starts */
    int broker;       /* the line that it had before then, or -1 */
};
