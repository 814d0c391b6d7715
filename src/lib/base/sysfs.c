#include "lib/base/sysfs.h"

#include <ctype.h>
#include <fcntl.h>

#include "lib/base/files.h"

enum { LARGEST_FILE = 1 << 20 };

char *sysfs_path(struct arena *arena, const char *format, ...)
{
    SCOPED(buf, path);
    va_list args;
    buf_puts(&path, text_or(getenv("BERTH_SYSROOT"), ""));
    va_start(args, format);
    buf_vprintf(&path, format, args);
    va_end(args);
    return arena_strdup(arena, buf_text(&path));
}

const char *sysfs_text(struct arena *arena, const char *dir, const char *name)
{
    SCOPED(buf, text);
    size_t size = file_read(path_join(arena, dir, name), LARGEST_FILE, &text) ? text.size : 0;
    while (size && isspace((unsigned char)text.data[size - 1]))
        size--;
    return arena_copy(arena, buf_text(&text), size);
}

bool sysfs_number(const char *dir, const char *name, uint64_t *number)
{
    SCOPED(arena, arena);
    const char *text = sysfs_text(&arena, dir, name);
    return scan_number(&text, UINT64_MAX, number) && !*text;
}

bool sysfs_write(const char *dir, const char *name, const char *text)
{
    SCOPED(arena, arena);
    SCOPED_FD fd = open(path_join(&arena, dir, name), O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

const char *text_field(struct arena *arena, const char *text, const char *key)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *value = text_after(line, key);
        value = value ? value + strspn(value, " \t") : NULL;
        if (value)
            return arena_copy(arena, value, strcspn(value, "\n"));
    }
    return "";
}
