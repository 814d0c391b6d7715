/* Whole files and directories. On failure these return false with errno set. */
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "lib/base/buf.h"
#include "lib/base/vec.h"

/* Appends all that is left to read; EFBIG past `limit` bytes. */
bool fd_read_all(int fd, size_t limit, struct buf *out);
bool file_read(const char *path, size_t limit, struct buf *out);
/* False, with errno set, if the file is there and its first byte cannot be read. */
bool file_is_sound(const char *path);
/* Waits for room if the descriptor does not block. */
bool fd_write_all(int fd, const void *data, size_t size);
/* Replaces the file in one step, so that a reader never sees part of it. */
bool file_replace(const char *path, const char *text, mode_t mode);
bool file_replace_bytes(const char *path, const void *data, size_t size, mode_t mode);
/* The same, and the new file is on disk when this returns. */
bool file_replace_durably(const char *path, const void *data, size_t size, mode_t mode);
/* The same for a draft that something else has written, in the same directory. If it fails, the draft may be left. */
bool file_install(const char *draft, const char *path);

/* open(2) with mode 0666, which with O_CREAT also makes the file's directory if that is missing. */
int file_open_making_dirs(const char *path, int flags);

/* Waits for an exclusive lock, which lasts until the descriptor that is returned is closed; or -1. A missing file is
 * made so that no other user can open it, and so hold the lock. */
int file_lock(const char *path);

/* Makes the directory and any missing parents. */
bool dir_make(const char *path, mode_t mode);
/* Appends the names in a directory, but none that starts with a dot. */
bool dir_list(struct arena *arena, const char *path, struct words *names);

/* The directory that holds `path`. */
char *path_parent(struct arena *arena, const char *path);
/* One that cannot be looked for counts, so that reading it fails and says why. */
bool path_may_exist(const char *path);
/* `path` itself if it is absolute, else inside `directory`. */
char *path_join(struct arena *arena, const char *dir, const char *path);
/* The path itself, or the file of that name in it if it is a directory. */
const char *path_or_within(struct arena *arena, const char *path, const char *name);
/* The program in the first of some directories, with colons between them, that has it; or NULL. */
char *path_search(struct arena *arena, const char *dirs, const char *name);
/* A path by which this process reaches what the descriptor has open, whatever has become of its name. */
char *path_of_fd(struct arena *arena, int fd);
/* The directory that holds the running program. */
char *path_of_programs(struct arena *arena);
