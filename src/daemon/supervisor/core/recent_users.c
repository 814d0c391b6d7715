#include "daemon/supervisor/core/recent_users.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/dates.h"

enum { KEPT_MS = 1000, SLOTS = 16, MAX_GROUPS = 512, PATH_BYTES = 256 };

struct answer {
    struct users_stamp asked;
    uid_t uid;
    gid_t gid;
    int group_count;
    gid_t groups[MAX_GROUPS];
    char home[PATH_BYTES], shell[PATH_BYTES];
};

/* Nobody waits for a slot, so a supervisor that is killed while it has one costs only the use of that slot. */
struct slot {
    atomic_flag is_taken;
    struct answer answer;
};

struct recent_users {
    struct slot slots[SLOTS];
};

struct recent_users *recent_users_new(void)
{
    void *shared = mmap(NULL, sizeof(struct recent_users), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

bool recent_users_keep_from_children(struct recent_users *recent)
{
    return !recent || madvise(recent, sizeof(*recent), MADV_DONTFORK) == 0;
}

struct users_stamp users_stamp_now(void)
{
    static const char *const paths[] = {"/etc/passwd", "/etc/group"};
    struct users_stamp stamp = {.time_ms = clock_steady_ms()};
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat file;
        if (stat(paths[i], &file) != 0)
            continue;
        stamp.files[i].device = file.st_dev;
        stamp.files[i].inode = file.st_ino;
        stamp.files[i].changed_ns = (uint64_t)file.st_ctim.tv_sec * 1000000000 + (uint64_t)file.st_ctim.tv_nsec;
    }
    return stamp;
}

/* NULL if another has it. */
static struct slot *take_slot(struct recent_users *recent, uid_t uid)
{
    struct slot *slot = recent ? &recent->slots[uid % SLOTS] : NULL;
    return slot && !atomic_flag_test_and_set(&slot->is_taken) ? slot : NULL;
}

static bool still_holds(const struct answer *answer, const struct users_stamp *now)
{
    return answer->group_count && now->time_ms - answer->asked.time_ms < KEPT_MS &&
           memcmp(answer->asked.files, now->files, sizeof(now->files)) == 0;
}

bool recent_users_find(struct recent_users *recent, const struct users_stamp *now, struct arena *arena,
                       struct user *user)
{
    struct slot *slot = take_slot(recent, user->uid);
    if (!slot)
        return false;
    const struct answer *answer = &slot->answer;
    bool is_found = answer->uid == user->uid && answer->gid == user->gid && still_holds(answer, now);
    if (is_found) {
        user->group_count = answer->group_count;
        user->groups = arena_copy(arena, answer->groups, (size_t)answer->group_count * sizeof(gid_t));
        user->home = arena_strdup(arena, answer->home);
        user->shell = arena_strdup(arena, answer->shell);
    }
    atomic_flag_clear(&slot->is_taken);
    return is_found;
}

void recent_users_add(struct recent_users *recent, const struct users_stamp *asked, const struct user *user)
{
    if (!user->home || user->group_count > MAX_GROUPS || MAX(strlen(user->home), strlen(user->shell)) >= PATH_BYTES)
        return;
    struct slot *slot = take_slot(recent, user->uid);
    if (!slot)
        return;
    struct answer *answer = &slot->answer;
    *answer = (struct answer){.asked = *asked, .uid = user->uid, .gid = user->gid, .group_count = user->group_count};
    memcpy(answer->groups, user->groups, (size_t)user->group_count * sizeof(gid_t));
    memcpy(answer->home, user->home, strlen(user->home));
    memcpy(answer->shell, user->shell, strlen(user->shell));
    atomic_flag_clear(&slot->is_taken);
}
