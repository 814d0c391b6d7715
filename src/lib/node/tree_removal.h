/* Removing, as root, a tree of files that a user has made and may still be changing.
 *
 * Nothing outside the tree is touched. No path of more than one name is used, no symbolic link is followed, and no
 * other mount is entered, be it a bind mount of the same file system. The way back up is checked at each step, so a
 * folder that has been moved meanwhile stops the walk.
 *
 * Any depth takes the same few descriptors, and each folder is read once. */
#pragma once

#include "lib/base/error.h"

/* Removes the folder `name` in `parent`, with all that is in it. One that is not there counts as removed. If something
 * cannot be removed the rest still is, and the error tells of the first. */
bool tree_remove(int parent, const char *name, struct error *err);
