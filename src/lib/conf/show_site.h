/* show_site: the lines of `scontrol show config`.
 *
 * Scripts grep these, so every key that Slurm shows is there, set or not, and a value has Slurm's spelling and unit. */
#pragma once

#include "lib/conf/show.h"

/* Appends them, in no order. A key that the config has also gets `as_written`, unless it is a secret. */
void conf_show_site(struct arena *arena, const struct cluster *cluster, struct setting_list *settings);
