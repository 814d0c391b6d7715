/* The config as commands and job_submit.lua are told it. */
#pragma once

#include "lib/conf/show.h"

/* Moves the list into the arena. */
Setting **settings_keep(struct arena *arena, struct setting_list *settings, size_t *count);
PartitionInfo *describe_partition(const struct cluster *cluster, const struct partition *partition,
                                  struct arena *arena);
