/* `scontrol show assoc_mgr`: each limit of the associations and QOS, with what is in use against it, as LIMIT(USED).
 *
 * The controller gives what runs and what has been used. The jobs that wait, and each user's and account's part of a
 * QOS, are added up here from the queue, so that the controller walks no queue at once and PrivateData=jobs holds. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* Takes the words after "assoc_mgr". */
int scontrol_show_assoc_mgr(struct scontrol *scontrol, const char *const *words, size_t count);
