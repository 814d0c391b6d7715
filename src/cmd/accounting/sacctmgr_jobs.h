/* sacctmgr_jobs: which jobs the conditions of `sacctmgr modify job` choose. */
#pragma once

#include "lib/client/client.h"

/* Appends their ids, and for each a line that tells of it as Slurm does. A job that is named by its id alone and is not
 * found is still listed, so that the controller can say why. */
bool sacctmgr_find_jobs(struct client *client, const AccountChange *change, struct numbers *ids, struct buf *lines,
                        struct error *err);
