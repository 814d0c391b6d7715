/* Starts supervisors, by asking a small berth-supervisor that is already running to fork one. A spare is kept waiting,
 * so that a job does not wait even for the fork. */
#pragma once

#include "lib/base/util.h"

struct forker;

/* The texts are borrowed. Nothing is started until it is needed. */
struct forker *forker_new(const char *state_dir, const char *node, const char *node_dir);
/* Waits for the forking process and the spare to exit. Supervisors with jobs go on. */
void forker_free(struct forker *forker);

/* Has a spare wait, unless one does. False with errno set. */
bool forker_prepare(struct forker *forker);
/* A connection to a supervisor that now listens at `path`. It waits for a launch or a trial, and exits if the
 * connection is closed first. -1 with errno set. */
int forker_take(struct forker *forker, const char *path);
/* The errno of a fork that has failed since this was last called, or 0. Such a connection closes without a word. */
int forker_take_failure(const struct forker *forker);
