#include "lib/privsep/privilege.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/privsep/all_threads.h"
#include "lib/privsep/syscall_filter.h"

enum { NO_CAPABILITY = -1 };

bool privilege_is_root(void)
{
    return geteuid() == 0 && reserved_ids_exist();
}

static int find_reading_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    if (sets[0].permitted & CAP_TO_MASK(CAP_DAC_READ_SEARCH))
        return CAP_DAC_READ_SEARCH;
    if (sets[0].permitted & CAP_TO_MASK(CAP_DAC_OVERRIDE))
        return CAP_DAC_OVERRIDE;
    return NO_CAPABILITY;
}

/* Unlike PR_SET_KEEPCAPS, this also makes the capability count for access(2). */
static int hold_capabilities(UNUSED const void *context)
{
    return prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 ? 0 : errno;
}

static int keep_only(const void *context)
{
    int capability = *(const int *)context;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (capability != NO_CAPABILITY)
        sets[0].effective = sets[0].permitted = sets[0].inheritable = CAP_TO_MASK(capability);
    if (syscall(SYS_capset, &header, sets) != 0)
        return errno;
    if (capability != NO_CAPABILITY && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) != 0)
        return errno;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ? 0 : errno;
}

bool privilege_drop(uid_t id, bool keeps_reading, struct error *err)
{
    int capability = keeps_reading ? find_reading_capability() : NO_CAPABILITY;
    if (capability != NO_CAPABILITY && !all_threads_run(hold_capabilities, NULL))
        return FAIL(err, "cannot keep the right to read files: %s", strerror(errno));
    if (setgroups(0, NULL) != 0 || setresgid(id, id, id) != 0 || setresuid(id, id, id) != 0)
        return FAIL(err, "cannot give up root for the id %u: %s", id, strerror(errno));
    if (!all_threads_run(keep_only, &capability) || prctl(PR_SET_DUMPABLE, 0) != 0)
        return FAIL(err, "cannot give up root's capabilities: %s", strerror(errno));
    return true;
}

/* The answer comes by a pipe, since a caller that ignores SIGCHLD gets no exit status. */
bool privilege_would_suffice(uid_t id, bool keeps_reading, bool (*works)(void *context), void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        struct error unused;
        if (privilege_drop(id, keeps_reading, &unused) && works(context))
            fd_write_all(ends[1], "y", 1);
        _exit(0);
    }
    close(ends[1]);
    SCOPED(buf, answer);
    fd_read_all(ends[0], 1, &answer);
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return answer.size == 1;
}

bool privilege_shed(enum reserved_role role, bool keeps_reading, struct error *err)
{
    if (privilege_is_root()) {
        uid_t id;
        if (!reserved_id_find(role, &id, err) || !privilege_drop(id, keeps_reading, err))
            return false;
    }
    if (prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !syscall_filter_install())
        return FAIL(err, "cannot confine this process: %s", strerror(errno));
    return true;
}
