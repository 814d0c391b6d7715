/* The accounts and QOS that partitions name, which the config's loader cannot check. */
#pragma once

#include "daemon/controller/core/context.h"

/* A line for each thing that the config names and the accounts lack. */
void accounts_format_notes(const struct controller *controller, const struct cluster *cluster, struct buf *out);
/* Whether the accounts or QOS that a partition's key names are there. */
bool accounts_check_setting(const struct controller *controller, const Setting *setting, struct error *err);
