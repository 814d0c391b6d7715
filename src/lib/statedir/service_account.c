#include "lib/statedir/service_account.h"

#include <pwd.h>
#include <unistd.h>

bool uid_is_service(uid_t uid)
{
    enum { LAST_SYSTEM_UID = 999 };
    const struct passwd *user = uid && uid <= LAST_SYSTEM_UID ? getpwuid(uid) : NULL;
    return user && streq(user->pw_name, "berth");
}

bool uid_is_trusted(uid_t uid)
{
    return uid == 0 || uid == geteuid() || uid_is_service(uid);
}
