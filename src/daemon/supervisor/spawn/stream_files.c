#include "daemon/supervisor/spawn/stream_files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"

static int open_pattern(const struct stream_files *files, const char *pattern, int flags, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, name);
    pattern_expand(&name, pattern, &files->values);
    const char *path = path_join(&arena, files->dir, buf_text(&name));
    int fd = file_open_making_dirs(path, flags);
    if (fd < 0)
        error_set(err, "cannot open %s: %s", path, strerror(errno));
    return fd;
}

bool stream_files_redirect(const struct stream_files *files, const char *pattern, int stream, struct error *err)
{
    if (!*pattern)
        return true;
    int flags = O_RDONLY;
    if (stream != STDIN_FILENO)
        flags = O_WRONLY | O_CREAT | O_APPEND | (files->appends ? 0 : O_TRUNC);
    int fd = open_pattern(files, pattern, flags, err); /* which exec closes */
    if (fd < 0)
        return false;
    if (dup2(fd, stream) < 0)
        return FAIL(err, "cannot set up input and output: %s", strerror(errno));
    return true;
}

bool stream_files_append(const struct stream_files *files, const char *pattern, const struct buf *text,
                         struct error *err)
{
    SCOPED_FD fd = open_pattern(files, pattern, O_WRONLY | O_APPEND | O_NONBLOCK, err);
    if (fd < 0)
        return false;
    if (!fd_write_all(fd, text->data, text->size))
        return FAIL(err, "cannot write: %s", strerror(errno));
    return true;
}
