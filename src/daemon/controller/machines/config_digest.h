/* Telling whether a controller that stands by has the leader's config. The leader stores a digest of its files. */
#pragma once

#include "daemon/controller/core/context.h"

bool network_has_other_config(const Network *network, const struct cluster *cluster);
/* Notes which config the leader has, for the other controllers to compare. */
void network_note_config(struct controller *controller);
