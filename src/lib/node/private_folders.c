#include "lib/node/private_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/host.h"
#include "lib/node/tree_removal.h"
#include "lib/statedir/paths.h"

/* ---- Base paths ---- */

static const char *replace_first(struct arena *arena, const char *text, const char *pattern, const char *value)
{
    const char *at = strstr(text, pattern);
    return at ? arena_printf(arena, "%.*s%s%s", (int)(at - text), text, value, at + strlen(pattern)) : text;
}

const char *base_path_of(struct arena *arena, const JobNamespace *space, const PrivateDir *dir, const char *node_dir)
{
    const char *path = text_or(dir ? dir->base_path : "", space->base_path);
    if (!*path && space->is_emulated)
        return path_join(arena, node_dir, "private");
    path = replace_first(arena, path, "%h", machine_host_name(arena));
    return replace_first(arena, path, "%n", text_base_name(node_dir));
}

static void add_once(struct words *paths, const char *path)
{
    VEC_EACH (listed, paths)
        if (streq(*listed, path))
            return;
    if (*path)
        VEC_PUSH(paths, path);
}

void base_paths_list(struct arena *arena, const JobNamespace *space, const char *node_dir, struct words *paths)
{
    if (!space)
        return;
    add_once(paths, base_path_of(arena, space, NULL, node_dir));
    for (size_t i = 0; i < space->n_dirs; i++)
        if (!space->dirs[i]->is_tmpfs)
            add_once(paths, base_path_of(arena, space, space->dirs[i], node_dir));
}

int base_path_open(const char *path, enum missing_folders missing, struct error *err)
{
    struct stat facts;
    int base = trusted_path_open(path, missing, err);
    int cause = errno;
    if (base >= 0 && (fstat(base, &facts) != 0 || !folder_is_guarded(&facts))) {
        error_set(err, "%s: it must be root's, and sticky if others can write there", path);
        cause = EPERM;
        fd_close(&base);
    }
    if (base < 0)
        error_prefix(err, "cannot use the BasePath ");
    errno = cause;
    return base;
}

/* ---- Runs' folders ---- */

static const char *prefix_of(struct arena *arena, const char *node_dir)
{
    const char *origin = machine_origin(arena, node_dir);
    return arena_printf(arena, "berth.%08x.", hash32(origin, strlen(origin)));
}

const char *private_folder_make(struct arena *arena, const char *base_path, enum missing_folders missing,
                                const char *node_dir, const Attempt *attempt, struct error *err)
{
    SCOPED_FD base = base_path_open(base_path, missing, err);
    if (base < 0)
        return NULL;
    unsigned long long secret = 0; /* so that no user can take the name first */
    bool has_secret = getrandom(&secret, sizeof(secret), 0) == sizeof(secret);
    const char *name =
        arena_printf(arena, "%s%u.%u.%016llx", prefix_of(arena, node_dir), attempt->job_id, attempt->number, secret);
    const char *inner = arena_printf(arena, "%s/.%u", name, attempt->job_id);
    bool is_made = has_secret && mkdirat(base, name, 0700) == 0 && mkdirat(base, inner, 0700) == 0;
    if (!is_made || (symlinkat(name, base, arena_printf(arena, "%u", attempt->job_id)) != 0 && errno != EEXIST)) {
        error_set(err, "cannot make a folder in the BasePath %s: %s", base_path, strerror(errno));
        return NULL;
    }
    return path_join(arena, base_path, inner);
}

static bool read_name(const char *name, const char *prefix, Attempt *attempt)
{
    const char *at = text_after(name, prefix);
    uint64_t job_id, number;
    if (!at || !scan_number(&at, UINT32_MAX, &job_id) || !scan_byte(&at, '.') || !scan_number(&at, UINT32_MAX, &number))
        return false;
    attempt->job_id = (uint32_t)job_id;
    attempt->number = (uint32_t)number;
    return *at == '.';
}

/* A journal is written before anything is made, and stays until the run's end has been stored. */
static bool is_over(const Attempt *run, const char *node_dir, const Attempt *wanted)
{
    SCOPED(arena, arena);
    if (wanted)
        return run->job_id == wanted->job_id && run->number == wanted->number;
    return !path_may_exist(state_job_file(&arena, node_dir, run->job_id, run->number, "journal"));
}

/* Where users can write, they can make one with such a name. */
static bool is_own_folder(int base, const char *name)
{
    struct stat facts;
    return fstatat(base, name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
}

static void remove_link(int base, const char *name, uint32_t job_id)
{
    SCOPED(arena, arena);
    char target[NAME_MAX + 1] = "";
    const char *link = arena_printf(&arena, "%u", job_id);
    if (readlinkat(base, link, target, sizeof(target) - 1) > 0 && streq(target, name))
        unlinkat(base, link, 0);
}

static bool remove_in_base(const char *base_path, const char *node_dir, const Attempt *wanted, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct error unopened;
    SCOPED_FD base = base_path_open(base_path, MISSING_FAIL, &unopened);
    if (base < 0)
        return errno == ENOENT || FAIL(err, "%s", unopened.text);
    if (!dir_list(&arena, path_of_fd(&arena, base), &names))
        return FAIL(err, "cannot read the BasePath %s: %s", base_path, strerror(errno));

    bool ok = true;
    const char *prefix = prefix_of(&arena, node_dir);
    VEC_EACH (name, &names) {
        Attempt run = ATTEMPT__INIT;
        if (!read_name(*name, prefix, &run) || !is_over(&run, node_dir, wanted) || !is_own_folder(base, *name))
            continue;
        remove_link(base, *name, run.job_id); /* first, since only the folder's name leads to it */
        if (tree_remove(base, *name, err))
            continue;
        error_prefix(err, "in %s/%s, ", base_path, *name);
        ok = false;
    }
    return ok;
}

bool private_folders_remove(const struct words *base_paths, const char *node_dir, const Attempt *attempt,
                            struct error *err)
{
    bool ok = true;
    VEC_EACH (path, base_paths)
        ok = remove_in_base(*path, node_dir, attempt, err) && ok;
    return ok;
}
