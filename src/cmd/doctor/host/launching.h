/* launching: whether this machine has what the config's keys about starting jobs need, such as a BasePath. */
#pragma once

#include "cmd/doctor/host/visit.h"

/* Does nothing unless the machine is a node of the config. */
void check_launching(const struct visit *visit);
