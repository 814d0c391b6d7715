/* What `berth restore` does and says once the store is filled. */
#pragma once

#include "lib/store/restore.h"

/* Lists what the restore may have rolled back. */
void restored_print(const struct restored *restored);
/* If the state directory was moved away under running jobs, moves their files into the new one, where the agents look.
 */
void restored_fetch_job_files(const char *state);
