#include "lib/node/tree_removal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/sysfs.h"

/* A folder on the way down from the top's parent to the one that is open. */
struct level {
    dev_t device;
    ino_t inode;
    size_t first_pending; /* those from here on in walk.pending are in it */
};

struct walk {
    int dir; /* that of the last level */
    uint64_t mount;
    VEC(struct level) levels;
    VEC(char *) pending; /* on the heap: the names of the folders that are yet to go, and of those that it is in */
    struct error *err;
    bool has_failed;
};

static void walk_done(struct walk *walk)
{
    VEC_EACH (name, &walk->pending)
        free(*name);
    VEC_FREE(&walk->pending);
    VEC_FREE(&walk->levels);
    fd_close(&walk->dir);
}

/* The name is a user's, and the error goes to a log. */
static void note_failure(struct walk *walk, const char *name, const char *cause)
{
    if (walk->has_failed)
        return;
    SCOPED(buf, shown);
    buf_puts_printable(&shown, name);
    error_set(walk->err, "cannot remove %s: %s", buf_text(&shown), cause);
    walk->has_failed = true;
}

/* A device's number would miss a bind mount, and would take a Btrfs subvolume for a mount. */
static bool find_mount(int fd, uint64_t *mount)
{
    SCOPED(arena, arena);
    const char *facts = sysfs_text(&arena, "/proc/self/fdinfo", arena_printf(&arena, "%d", fd));
    const char *number = text_field(&arena, facts, "mnt_id:");
    return scan_number(&number, UINT64_MAX, mount);
}

/* Takes over the descriptor. */
static void push_level(struct walk *walk, int dir)
{
    struct stat facts = {0};
    fstat(dir, &facts);
    VEC_PUSH(&walk->levels, (struct level){facts.st_dev, facts.st_ino, walk->pending.count});
    fd_close(&walk->dir);
    walk->dir = dir;
}

/* Removes all but the open folder's own folders, which become pending. */
static void remove_files(struct walk *walk, const char *name)
{
    int fd = fcntl(walk->dir, F_DUPFD_CLOEXEC, 0);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        note_failure(walk, name, strerror(errno));
        fd_close(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (streq(entry->d_name, ".") || streq(entry->d_name, "..") || unlinkat(walk->dir, entry->d_name, 0) == 0)
            continue;
        if (errno == EISDIR)
            VEC_PUSH(&walk->pending, xstrdup(entry->d_name));
        else if (errno != ENOENT)
            note_failure(walk, entry->d_name, strerror(errno));
    }
    closedir(stream);
}

static bool go_down(struct walk *walk, const char *name)
{
    int dir = openat(walk->dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0)
        return false;
    uint64_t mount;
    if (!find_mount(dir, &mount) || mount != walk->mount) {
        note_failure(walk, name, "something is mounted there");
        close(dir);
        return false;
    }
    push_level(walk, dir);
    remove_files(walk, name);
    return true;
}

static bool go_up(struct walk *walk)
{
    walk->levels.count--;
    const struct level *above = &walk->levels.items[walk->levels.count - 1];
    int dir = openat(walk->dir, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fd_close(&walk->dir);
    walk->dir = dir;
    struct stat facts;
    return dir >= 0 && fstat(dir, &facts) == 0 && facts.st_dev == above->device && facts.st_ino == above->inode;
}

static const char *last_pending(const struct walk *walk)
{
    return walk->pending.items[walk->pending.count - 1];
}

static void remove_last_pending(struct walk *walk)
{
    if (unlinkat(walk->dir, last_pending(walk), AT_REMOVEDIR) != 0 && errno != ENOENT)
        note_failure(walk, last_pending(walk), strerror(errno));
    free(walk->pending.items[--walk->pending.count]);
}

bool tree_remove(int parent, const char *name, struct error *err)
{
    SCOPED(walk, walk);
    walk.dir = -1;
    walk.err = err;
    int top = openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return FAIL(err, "cannot remove %s: %s", name, strerror(errno));
    push_level(&walk, top);
    if (!find_mount(top, &walk.mount))
        return FAIL(err, "cannot remove %s: /proc does not say which mount it is on", name);

    VEC_PUSH(&walk.pending, xstrdup(name));
    while (walk.pending.count) {
        bool has_more_here = walk.pending.count > walk.levels.items[walk.levels.count - 1].first_pending;
        if (has_more_here && go_down(&walk, last_pending(&walk)))
            continue;
        if (!has_more_here && !go_up(&walk)) {
            note_failure(&walk, last_pending(&walk), "it was moved meanwhile");
            break;
        }
        remove_last_pending(&walk);
    }
    return !walk.has_failed;
}
