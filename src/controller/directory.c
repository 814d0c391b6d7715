#include "controller/directory.h"

#include <grp.h>
#include <pwd.h>

#include "base/dates.h"

enum { REMEMBERED_MS = 60000, MOST_GROUPS = 65536 };

void directory_done(struct directory *directory)
{
    map_clear(&directory->users, free);
    map_clear(&directory->groups, free);
}

static const char *recall(struct directory *directory, const struct map *names, uint32_t id)
{
    if (clock_steady_ms() >= directory->forget_at_ms) {
        directory_done(directory);
        directory->forget_at_ms = clock_steady_ms() + REMEMBERED_MS;
    }
    return map_get(names, &id, sizeof(id));
}

static const char *remember(struct map *names, uint32_t id, const char *name)
{
    struct buf text = {0};
    if (name)
        buf_puts(&text, name);
    else
        buf_number(&text, id);
    map_put(names, &id, sizeof(id), text.data);
    return text.data;
}

const char *directory_user(struct directory *directory, uid_t uid)
{
    const char *name = recall(directory, &directory->users, uid);
    const struct passwd *user = name ? NULL : getpwuid(uid);
    return name ? name : remember(&directory->users, uid, user ? user->pw_name : NULL);
}

const char *directory_group(struct directory *directory, gid_t gid)
{
    const char *name = recall(directory, &directory->groups, gid);
    const struct group *group = name ? NULL : getgrgid(gid);
    return name ? name : remember(&directory->groups, gid, group ? group->gr_name : NULL);
}

bool directory_is_member(struct directory *directory, uid_t uid, gid_t gid, const char *group)
{
    const struct group *found = getgrnam(group);
    if (!found)
        return false;
    gid_t wanted = found->gr_gid, *groups = xcalloc(MOST_GROUPS, sizeof(gid_t));
    int count = MOST_GROUPS;
    bool member = false;
    if (getgrouplist(directory_user(directory, uid), gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            member |= groups[i] == wanted;
    free(groups);
    return member;
}

bool directory_may_have_group(uid_t uid, gid_t gid)
{
    const struct passwd *user = getpwuid(uid);
    if (!user || user->pw_gid == gid)
        return user || gid != 0;
    gid_t *groups = xcalloc(MOST_GROUPS, sizeof(gid_t));
    int count = MOST_GROUPS;
    bool member = false;
    if (getgrouplist(user->pw_name, user->pw_gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            member |= groups[i] == gid;
    free(groups);
    return member;
}
