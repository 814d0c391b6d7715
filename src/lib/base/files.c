#include "lib/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"

bool fd_read_all(int fd, size_t limit, struct buf *out)
{
    enum { CHUNK = 16384 };
    for (size_t start = out->size; out->size - start <= limit;) {
        ssize_t size = read(fd, buf_reserve(out, CHUNK), CHUNK);
        if (size == 0)
            return true;
        if (size < 0 && errno != EINTR)
            return false;
        buf_resize(out, out->size + MAX(size, 0));
    }
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t limit, struct buf *out)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, limit, out);
}

bool file_is_sound(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    int trouble = read(fd, &(char){0}, 1) < 0 ? errno : 0;
    close(fd);
    errno = trouble;
    return !trouble;
}

bool fd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool sync_path(const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

bool file_install(const char *draft, const char *path)
{
    SCOPED(arena, arena);
    return sync_path(draft) && rename(draft, path) == 0 && sync_path(path_parent(&arena, path));
}

/* The draft is always a new file, so that it has this process's owner and `mode`, whatever a crash has left. */
static bool replace(const char *path, const void *data, size_t size, mode_t mode, bool is_durable)
{
    SCOPED(arena, arena);
    const char *draft = arena_printf(&arena, "%s.new", path);
    SCOPED_FD fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST && unlink(draft) == 0)
        fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return false;
    if (fd_write_all(fd, data, size) && (is_durable ? file_install(draft, path) : rename(draft, path) == 0))
        return true;
    int trouble = errno;
    unlink(draft);
    errno = trouble;
    return false;
}

bool file_replace(const char *path, const char *text, mode_t mode)
{
    return replace(path, text, strlen(text), mode, false);
}

bool file_replace_bytes(const char *path, const void *data, size_t size, mode_t mode)
{
    return replace(path, data, size, mode, false);
}

bool file_replace_durably(const char *path, const void *data, size_t size, mode_t mode)
{
    return replace(path, data, size, mode, true);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each part of the path
bool dir_make(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    SCOPED(arena, arena);
    const char *parent = path_parent(&arena, path);
    return errno == ENOENT && !streq(parent, path) && dir_make(parent, mode) &&
           (mkdir(path, mode) == 0 || errno == EEXIST);
}

int file_lock(const char *path)
{
    int fd = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    while (fd >= 0 && flock(fd, LOCK_EX) != 0)
        if (errno != EINTR)
            fd_close(&fd);
    return fd;
}

int file_open_making_dirs(const char *path, int flags)
{
    SCOPED(arena, arena);
    int fd = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0 && errno == ENOENT && flags & O_CREAT && dir_make(path_parent(&arena, path), 0777))
        fd = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);
    return fd;
}

bool dir_list(struct arena *arena, const char *path, struct words *names)
{
    DIR *dir = opendir(path);
    if (!dir)
        return false;
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(names, arena_strdup(arena, entry->d_name));
    closedir(dir);
    return true;
}

char *path_parent(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? arena_copy(arena, path, MAX(slash - path, 1)) : arena_strdup(arena, ".");
}

char *path_join(struct arena *arena, const char *dir, const char *path)
{
    if (path[0] == '/')
        return arena_strdup(arena, path);
    return arena_printf(arena, "%s/%s", streq(dir, "/") ? "" : dir, path);
}

char *path_of_fd(struct arena *arena, int fd)
{
    return arena_printf(arena, "/proc/self/fd/%d", fd);
}

char *path_of_programs(struct arena *arena)
{
    char path[PATH_MAX] = "";
    return path_parent(arena, readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 ? path : "");
}

const char *path_or_within(struct arena *arena, const char *path, const char *name)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) ? path_join(arena, path, name) : path;
}

char *path_search(struct arena *arena, const char *dirs, const char *name)
{
    SCOPED(words, each);
    text_split(arena, dirs, ":", &each);
    VEC_EACH (dir, &each) {
        char *path = path_join(arena, *dir, name);
        if (access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

bool path_may_exist(const char *path)
{
    return access(path, F_OK) == 0 || errno == EACCES;
}
