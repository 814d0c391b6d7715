/* scontrol_context: one run of scontrol: its options and its connection, which serve every command that is typed.
 *
 * Each command takes this and the words after its own name, says what went wrong itself, and returns the exit status.
 */
#pragma once

#include "lib/client/client.h"

struct scontrol {
    struct client client; /* its arena also serves the commands */
    const char *clusters;
    bool one_line, details, all, json, quiet;
    struct words last; /* the command before, for "!!" */
};
