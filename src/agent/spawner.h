/* Starts supervisors, by asking a small process that is already running to fork one. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct spawner {
    const char *state, *node;
    pid_t pid;
    int socket; /* -1 until the first job */
};

/* The supervisor takes its first message from the first caller on `listener`. False with errno set. */
bool spawner_start(struct spawner *spawner, int listener);
void spawner_stop(struct spawner *spawner);
