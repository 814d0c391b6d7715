#include "lib/statedir/reserved_ids.h"

#include <grp.h>
#include <pwd.h>

#include "lib/base/files.h"
#include "lib/base/text.h"

enum { FIRST_ID = 65520, IDS_PER_ROLE = 4, LAST_ID = 65531, LARGEST_MAP = 65536 };

static uid_t first_id(enum reserved_role role)
{
    return FIRST_ID + IDS_PER_ROLE * role;
}

bool uid_is_reserved(uid_t uid, enum reserved_role role)
{
    return uid >= first_id(role) && uid < first_id(role) + IDS_PER_ROLE && !getpwuid(uid);
}

bool reserved_id_choose(enum reserved_role role, id_test *is_free, void *context, uid_t *id, struct error *err)
{
    uid_t first = first_id(role);
    for (uid_t candidate = first; candidate < first + IDS_PER_ROLE; candidate++) {
        if (is_free(context, candidate)) {
            *id = candidate;
            return true;
        }
    }
    return FAIL_HINTED(err, "cannot give up root", "that takes an id from %u to %u that no user and no group has",
                       first, first + IDS_PER_ROLE - 1);
}

static bool has_no_account(UNUSED void *context, uid_t id)
{
    return !getpwuid(id) && !getgrgid(id);
}

bool reserved_id_find(enum reserved_role role, uid_t *id, struct error *err)
{
    return reserved_id_choose(role, has_no_account, NULL, id, err);
}

static bool scan_column(const char **cursor, uint64_t *number)
{
    *cursor += strspn(*cursor, " \n");
    return scan_number(cursor, UINT32_MAX, number);
}

/* Each line of the map is a range: its first id here, its first id outside, and its length. */
bool reserved_ids_exist(void)
{
    SCOPED(buf, map);
    if (!file_read("/proc/self/uid_map", LARGEST_MAP, &map))
        return true; /* the kernel has no user namespaces */
    uint64_t inside, outside, count;
    const char *cursor = buf_text(&map);
    while (scan_column(&cursor, &inside) && scan_column(&cursor, &outside) && scan_column(&cursor, &count)) {
        bool holds_reserved = inside <= FIRST_ID && inside + count > LAST_ID;
        if (holds_reserved)
            return true;
    }
    return false;
}
