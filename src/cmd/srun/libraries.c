#include "cmd/srun/libraries.h"

#include "lib/base/files.h"
#include "lib/base/spawn.h"

enum { LDD_TIMEOUT_MS = 60000, LARGEST_LISTING = 1 << 20 };

static bool is_below(const char *path, const struct words *folders)
{
    VEC_EACH (folder, folders) {
        size_t size = strlen(*folder);
        size -= (*folder)[size - 1] == '/';
        if (strncmp(path, *folder, size) == 0 && path[size] == '/')
            return true;
    }
    return false;
}

/* From "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)". NULL for one that is no file, or was not found. */
static const char *read_path(struct arena *arena, const char *line)
{
    const char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    const char *start = arrow ? arrow + strlen(" => ") : line + strspn(line, " \t");
    if (!address || address <= start || !memchr(start, '/', (size_t)(address - start)))
        return NULL;
    return arena_copy(arena, start, (size_t)(address - start) - 1);
}

bool libraries_list(struct arena *arena, const char *program, const char *excluded, struct words *paths,
                    struct error *err)
{
    SCOPED(buf, listing);
    SCOPED(words, lines);
    SCOPED(words, folders);
    text_split(arena, strcaseeq(excluded, "NONE") ? "" : excluded, ",", &folders);
    VEC_EACH (folder, &folders)
        if (**folder != '/')
            return FAIL(err, "%s is not an absolute path, so no library can be left out by it", *folder);
    const char *ldd = path_search(arena, "/usr/bin:/bin", "ldd");
    if (!ldd)
        return FAIL(err, "--send-libs needs ldd, which is not in /usr/bin or /bin");
    /* It fails, and says so, for what has no libraries. */
    const char *words[] = {"/bin/sh", "-c", "\"$0\" -- \"$1\" 2>/dev/null; test $? -le 1", ldd, program, NULL};
    if (!process_capture(words, LDD_TIMEOUT_MS, LARGEST_LISTING, &listing))
        return FAIL(err, "ldd cannot list the libraries of %s", program);
    text_split(arena, buf_text(&listing), "\n", &lines);
    VEC_EACH (line, &lines) {
        const char *path = read_path(arena, *line);
        if (path && !is_below(path, &folders))
            VEC_PUSH(paths, path);
    }
    return true;
}
