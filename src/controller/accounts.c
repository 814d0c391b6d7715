#include "controller/accounts.h"

#include <grp.h>
#include <pwd.h>

#include "base/dates.h"

enum { REMEMBERED_MS = 60000, MOST_GROUPS = 65536 };

void accounts_done(struct accounts *accounts)
{
    map_clear(&accounts->users, free);
    map_clear(&accounts->groups, free);
}

static const char *recall(struct accounts *accounts, const struct map *names, uint32_t id)
{
    if (clock_steady_ms() >= accounts->forget_at_ms) {
        accounts_done(accounts);
        accounts->forget_at_ms = clock_steady_ms() + REMEMBERED_MS;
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

const char *accounts_user(struct accounts *accounts, uid_t uid)
{
    const char *name = recall(accounts, &accounts->users, uid);
    const struct passwd *user = name ? NULL : getpwuid(uid);
    return name ? name : remember(&accounts->users, uid, user ? user->pw_name : NULL);
}

const char *accounts_group(struct accounts *accounts, gid_t gid)
{
    const char *name = recall(accounts, &accounts->groups, gid);
    const struct group *group = name ? NULL : getgrgid(gid);
    return name ? name : remember(&accounts->groups, gid, group ? group->gr_name : NULL);
}

bool accounts_is_member(struct accounts *accounts, uid_t uid, gid_t gid, const char *group)
{
    const struct group *found = getgrnam(group);
    if (!found)
        return false;
    gid_t wanted = found->gr_gid, *groups = xcalloc(MOST_GROUPS, sizeof(gid_t));
    int count = MOST_GROUPS;
    bool member = false;
    if (getgrouplist(accounts_user(accounts, uid), gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            member |= groups[i] == wanted;
    free(groups);
    return member;
}
