/* Opening, as root, a folder whose path may lead through a user's, such as /home/%u/tmp.
 *
 * The path is walked one name at a time. A symbolic link is followed only if no other user could have put it there. */
#pragma once

#include <sys/stat.h>

#include "lib/base/error.h"

enum missing_folders { MISSING_FAIL, MISSING_ARE_MADE };

/* Whether only root, or this process's user, can rename or remove what they have in the folder. */
bool folder_is_guarded(const struct stat *folder);
/* The path must be absolute. Returns a descriptor with O_PATH, or -1 with the error and errno set. */
int trusted_path_open(const char *path, enum missing_folders missing, struct error *err);
