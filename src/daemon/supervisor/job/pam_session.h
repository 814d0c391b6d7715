/* UsePAM: opening the job's session on this node. It may take long, and is done by the process of the Prolog.
 *
 * berth-session keeps it open for as long as anyone holds the socket, so it is closed whenever the supervisor goes. */
#pragma once

#include "daemon/supervisor/job/job_namespace.h"
#include "lib/node/session.h"

/* `*socket` is set, to -1 if the site has no UsePAM or this fails. */
bool pam_session_open(const struct run *run, int *socket, struct session_limits *limits, enum blame *blame,
                      struct error *err);
