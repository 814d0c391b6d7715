/* scontrol_show: `scontrol show`, in Slurm's layout or as JSON. The host lists need no controller. */
#pragma once

#include "cmd/control/scontrol_context.h"

int scontrol_show(struct scontrol *scontrol, const char *const *words, size_t count);
/* For the reference: see scontrol_words.h. */
void scontrol_print_entities(void);
