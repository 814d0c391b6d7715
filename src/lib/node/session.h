/* What berth-session and a supervisor say to each other, on a SOCK_SEQPACKET socket that is its standard input.
 *
 * It sends one answer. If the session is open, it closes that when the other end hangs up. */
#pragma once

#include <sys/resource.h>

#include "lib/base/error.h"

/* What a PAM session has made of its process. */
struct session_limits {
    struct rlimit of[RLIM_NLIMITS];
    int nice;
};

struct session_answer {
    char failure[sizeof(((struct error *)NULL)->text)]; /* empty if it is open */
    struct session_limits limits;
};
