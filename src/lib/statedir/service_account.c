#include "lib/statedir/service_account.h"

#include <pwd.h>
#include <unistd.h>

#include "lib/statedir/reserved_ids.h"

enum { LAST_SYSTEM_UID = 999 };

bool uid_is_service_account(uid_t uid)
{
    if (uid == 0 || uid > LAST_SYSTEM_UID)
        return false;
    const struct passwd *user = getpwuid(uid);
    return user && streq(user->pw_name, "berth");
}

bool uid_is_service(uid_t uid)
{
    return uid_is_service_account(uid) || uid_is_reserved(uid, RESERVED_CONTROLLER);
}

bool uid_is_trusted(uid_t uid)
{
    return uid == 0 || uid == geteuid() || uid_is_service(uid);
}
