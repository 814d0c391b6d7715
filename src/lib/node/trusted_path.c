#include "lib/node/trusted_path.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/text.h"

static bool is_trusted(uid_t owner)
{
    return owner == 0 || owner == geteuid();
}

bool folder_is_guarded(const struct stat *folder)
{
    bool others_write = (folder->st_mode & S_IWOTH) || ((folder->st_mode & S_IWGRP) && folder->st_gid != 0);
    return is_trusted(folder->st_uid) && (!others_write || (folder->st_mode & S_ISVTX));
}

/* -1 with errno set, to ELOOP for a link that is not to be followed. */
static int open_name(int dir, const char *name, enum missing_folders missing)
{
    int fd = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && missing == MISSING_ARE_MADE && (mkdirat(dir, name, 0755) == 0 || errno == EEXIST))
        fd = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 || errno != ENOTDIR)
        return fd;

    struct stat folder, link;
    if (fstat(dir, &folder) != 0 || fstatat(dir, name, &link, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (S_ISLNK(link.st_mode) && is_trusted(link.st_uid) && folder_is_guarded(&folder))
        return openat(dir, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    errno = S_ISLNK(link.st_mode) ? ELOOP : ENOTDIR;
    return -1;
}

int trusted_path_open(const char *path, enum missing_folders missing, struct error *err)
{
    assert(*path == '/');
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, path, "/", &names);
    int dir = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; dir >= 0 && i < names.count; i++) {
        SCOPED_FD above = dir;
        dir = open_name(above, names.items[i], missing);
    }
    int cause = errno;
    if (dir < 0)
        error_set(err, "%s: %s", path,
                  cause == ELOOP ? "it leads through a link that a user could have made" : strerror(cause));
    errno = cause;
    return dir;
}
