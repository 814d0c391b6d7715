/* The folders in a BasePath that hold what jobs keep in their own /tmp and the like.
 *
 *     BASE/berth.NODE.JOB.ATTEMPT.RANDOM/.JOB/_tmp      only root can enter the first
 *     BASE/JOB -> berth.NODE.JOB.ATTEMPT.RANDOM         for a site's scripts, if the name is free
 *
 * NODE is a hash of the machine's name and the node's state folder. So a folder's name says whose it is, and whatever
 * was killed or lost, a node can find its own and leave all else in the base path alone. */
#pragma once

#include "lib/base/text.h"
#include "lib/node/trusted_path.h"
#include "lib/wire/common.pb-c.h"

/* Where one of the namespace's folders is kept on that node, with %h and %n filled in. For NULL, the namespace's own
 * base path, or "" if it has none. */
const char *base_path_of(struct arena *arena, const JobNamespace *space, const PrivateDir *dir, const char *node_dir);
/* Appends each of those once. `space` may be NULL. */
void base_paths_list(struct arena *arena, const JobNamespace *space, const char *node_dir, struct words *paths);
/* Returns a descriptor, or -1 with errno set. One in which a user could rename a job's folder is refused. */
int base_path_open(const char *path, enum missing_folders missing, struct error *err);

/* Makes a run's folder. Returns the path of its .JOB, or NULL. */
const char *private_folder_make(struct arena *arena, const char *base_path, enum missing_folders missing,
                                const char *node_dir, const Attempt *attempt, struct error *err);
/* Removes a run's folders, or for NULL those of every run that has no journal. It goes on past a failure, and may take
 * long. */
bool private_folders_remove(const struct words *base_paths, const char *node_dir, const Attempt *attempt,
                            struct error *err);
