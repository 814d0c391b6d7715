/* scontrol_update: `scontrol update`, `create` and `delete`: which kind of thing is meant, and nodes and partitions.
 *
 * The keys of a node or a partition go to the controller, and it reads them as it reads slurm.conf. */
#pragma once

#include "cmd/control/scontrol_context.h"

int scontrol_update(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_create_entity(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_delete_entity(struct scontrol *scontrol, const char *const *words, size_t count);
/* For the reference: see scontrol_words.h. */
void scontrol_print_keys(void);
