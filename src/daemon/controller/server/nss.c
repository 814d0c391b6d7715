#include "daemon/controller/server/nss.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

#include "lib/base/files.h"

enum { FIRST_BUFFER = 4096, LARGEST_BUFFER = 64 << 20, MAX_GROUPS = 65536 };

/* Makes the buffer larger before the first try, and after one that it was too small for. */
static bool is_worth_a_try(struct buf *scratch, int error)
{
    if (scratch->size && (error != ERANGE || scratch->size >= LARGEST_BUFFER))
        return false;
    size_t size = MAX(FIRST_BUFFER, 4 * scratch->size);
    buf_reserve(scratch, size - scratch->size);
    buf_resize(scratch, size);
    return true;
}

/* A source that is listed in nsswitch.conf and is not running gives ENOENT, on many machines for good. One that
 * fails is hidden altogether by a later one that answers, which can be told only for the files. */
static enum lookup outcome_of(const void *found, int error, const char *file)
{
    if (found)
        return LOOKUP_FOUND;
    if (!error)
        return file_is_sound(file) ? LOOKUP_NONE : LOOKUP_FAILED;
    return error == ENOENT || error == ESRCH ? LOOKUP_UNSURE : LOOKUP_FAILED;
}

static enum lookup find_user(UNUSED void *context, uid_t uid, struct buf *name, gid_t *gid)
{
    SCOPED(buf, scratch);
    struct passwd entry, *found = NULL;
    int error = 0;
    while (is_worth_a_try(&scratch, error))
        error = getpwuid_r(uid, &entry, scratch.data, scratch.size, &found);
    if (found) {
        buf_puts(name, found->pw_name);
        *gid = found->pw_gid;
    }
    return outcome_of(found, error, "/etc/passwd");
}

static enum lookup find_group(UNUSED void *context, gid_t gid, struct buf *name)
{
    SCOPED(buf, scratch);
    struct group entry, *found = NULL;
    int error = 0;
    while (is_worth_a_try(&scratch, error))
        error = getgrgid_r(gid, &entry, scratch.data, scratch.size, &found);
    if (found)
        buf_puts(name, found->gr_name);
    return outcome_of(found, error, "/etc/group");
}

static enum lookup find_uid(UNUSED void *context, const char *name, uid_t *uid)
{
    SCOPED(buf, scratch);
    struct passwd entry, *found = NULL;
    int error = 0;
    while (is_worth_a_try(&scratch, error))
        error = getpwnam_r(name, &entry, scratch.data, scratch.size, &found);
    if (found)
        *uid = found->pw_uid;
    return outcome_of(found, error, "/etc/passwd");
}

static enum lookup find_gid(UNUSED void *context, const char *name, gid_t *gid)
{
    SCOPED(buf, scratch);
    struct group entry, *found = NULL;
    int error = 0;
    while (is_worth_a_try(&scratch, error))
        error = getgrnam_r(name, &entry, scratch.data, scratch.size, &found);
    if (found)
        *gid = found->gr_gid;
    return outcome_of(found, error, "/etc/group");
}

/* getgrouplist() cannot tell of a failure, so a "no" counts only if the user can still be looked up. */
static enum lookup find_membership(void *context, const char *user, gid_t own, gid_t wanted)
{
    gid_t *groups = xcalloc(MAX_GROUPS, sizeof(gid_t));
    int count = MAX_GROUPS;
    bool is_member = false;
    getgrouplist(user, own, groups, &count);
    for (int i = 0; i < MIN(count, MAX_GROUPS); i++)
        is_member |= groups[i] == wanted;
    free(groups);
    if (is_member)
        return LOOKUP_FOUND;
    if (!file_is_sound("/etc/group"))
        return LOOKUP_FAILED;
    enum lookup known = find_uid(context, user, &(uid_t){0});
    return known == LOOKUP_FOUND ? LOOKUP_NONE : known;
}

const struct name_service nss_name_service = {
    .user = find_user,
    .group = find_group,
    .uid_of = find_uid,
    .gid_of = find_gid,
    .membership = find_membership,
};
