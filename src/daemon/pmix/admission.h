/* Only the job's user may talk to its PMIx server, since OpenPMIx believes whatever id a caller states.
 *
 * This module stands in for accept(), which is how it guards the port that the library opens for itself. */
#pragma once

#include <sys/socket.h>
