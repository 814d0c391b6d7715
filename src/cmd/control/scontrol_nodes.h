/* scontrol_nodes: the commands that change nodes: update NodeName=, power, reboot and cancel_reboot; and the update of
 * SuspendExcNodes, SuspendExcParts and SuspendExcStates. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* The rows for the reference: see scontrol_words.h. */
void scontrol_print_node_keys(void);
/* words[subject] is the NodeName=. */
int scontrol_update_nodes(struct scontrol *scontrol, const char *const *words, size_t count, size_t subject);
int scontrol_power(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_reboot(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_cancel_reboot(struct scontrol *scontrol, const char *const *words, size_t count);

/* Each word is like SuspendExcNodes=LIST, with = or += or -=. */
int scontrol_update_exclusions(struct scontrol *scontrol, const char *const *words, size_t count);
