/* scontrol_watch: the two commands about jobs that are starting or ending: `wait_job` and `completing`. */
#pragma once

#include "cmd/control/scontrol_context.h"

int scontrol_wait_job(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_completing(struct scontrol *scontrol, const char *const *words, size_t count);
