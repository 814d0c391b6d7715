/* Starts supervisors, by asking a small process that is already running to fork one. One is kept waiting, so that a
 * job does not wait even for the fork. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

struct spawner {
    const char *state, *node;
    const char *spare_path; /* where the waiting supervisor listens */
    pid_t pid;
    int forker, spare; /* sockets, or -1 */
};

/* Has a supervisor wait, unless one does. False with errno set. */
bool spawner_prepare(struct spawner *spawner);
/* A line to a supervisor that now listens at `path`. It takes the first message as its launch, and exits if the line
 * is closed first. -1 with errno set. */
int spawner_take(struct spawner *spawner, const char *path);
/* The errno of a fork that has failed since this was last called, or 0. Such a line closes without a word. */
int spawner_failure(const struct spawner *spawner);
void spawner_stop(struct spawner *spawner);
