/* pam_berth.so: admits only root and users who have a job on this node, and puts their login inside that job.
 *
 * It runs inside sshd, so it keeps to libc and leaves the work to `berth adopt`. Its arguments are state=FOLDER,
 * berth=PROGRAM and join_container=false. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

enum { LONGEST_ANSWER = 16384, LONGEST_VARIABLE = 4200 };

#define NAMESPACE_VARIABLE "BERTH_MOUNT_NAMESPACE="

/* The job's /tmp is the user's to change, so sshd joins it only for the session, when it has nothing more to ask. */
enum stage { STAGE_ACCOUNT, STAGE_SESSION };

/* `key` ends with its equals sign. */
static const char *find_argument(int count, const char **arguments, const char *key, const char *otherwise)
{
    for (int i = 0; i < count; i++)
        if (strncmp(arguments[i], key, strlen(key)) == 0)
            return arguments[i] + strlen(key);
    return otherwise;
}

/* Its id, or -1. It gets none of the host program's descriptors but the standard ones. */
static pid_t start_program(char *const *arguments, char *const *environment, int output)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    /* dup2() leaves the flag if the two are the same. */
    if (dup2(output, STDOUT_FILENO) >= 0 && fcntl(STDOUT_FILENO, F_SETFD, 0) == 0) {
        closefrom(STDERR_FILENO + 1);
        execve(arguments[0], arguments, environment);
    }
    _exit(1);
}

/* Runs a program and reads what it prints. Returns its wait status, or -1. */
static int capture(char *const *arguments, char *const *environment, char answer[LONGEST_ANSWER])
{
    answer[0] = '\0';
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    /* The host program's own handler must not reap it first. */
    struct sigaction host_action;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &host_action);
    pid_t pid = start_program(arguments, environment, ends[1]);
    close(ends[1]);
    int size = pam_modutil_read(ends[0], answer, LONGEST_ANSWER - 1);
    if (size > 0)
        answer[size] = '\0';
    close(ends[0]);

    int status = -1;
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    sigaction(SIGCHLD, &host_action, NULL);
    return status;
}

/* `place` is INODE:PATH. False with errno set. */
static bool join_namespace(const char *place)
{
    char *path;
    unsigned long long inode = strtoull(place, &path, 10);
    int fd = open(path + (*path == ':'), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat facts;
    errno = ESRCH;
    bool ok = fstat(fd, &facts) == 0 && facts.st_ino == inode && unshare(CLONE_FS) == 0 && setns(fd, CLONE_NEWNS) == 0;
    int cause = errno;
    close(fd);
    errno = cause;
    return ok;
}

/* False if the job's namespace is to be joined and cannot be. */
static bool take_variable(pam_handle_t *pam, const char *line, bool joins)
{
    if (strncmp(line, NAMESPACE_VARIABLE, strlen(NAMESPACE_VARIABLE)) != 0) {
        pam_putenv(pam, line);
        return true;
    }
    if (!joins || join_namespace(line + strlen(NAMESPACE_VARIABLE)))
        return true;
    pam_syslog(pam, LOG_ERR, "cannot join the job's mount namespace: %s", strerror(errno));
    return false;
}

/* A login that has the node's /tmp cannot use a display whose cookie is in the job's. It keeps that of `ssh -X`. */
static void drop_hidden_display(pam_handle_t *pam)
{
    const char *file = pam_getenv(pam, "XAUTHORITY");
    if (!file || access(file, F_OK) == 0 || errno != ENOENT)
        return;
    pam_putenv(pam, "XAUTHORITY");
    pam_putenv(pam, "DISPLAY");
}

/* `berth adopt` prints the job's variables if it succeeds, and otherwise one line that says why not. */
static bool adopt(pam_handle_t *pam, int flags, int count, const char **arguments, uid_t user, enum stage stage)
{
    char uid[16], pid[16], state[LONGEST_VARIABLE];
    snprintf(uid, sizeof(uid), "%u", user);
    snprintf(pid, sizeof(pid), "%d", getpid());
    snprintf(state, sizeof(state), "BERTH_STATE=%s", find_argument(count, arguments, "state=", ""));
    char *program = (char *)find_argument(count, arguments, "berth=", BERTH_PROGRAM);

    char answer[LONGEST_ANSWER];
    int status = capture((char *[]){program, "adopt", uid, pid, NULL}, (char *[]){state, NULL}, answer);
    char *rest = NULL;
    const char *line = strtok_r(answer, "\n", &rest);
    if (status == 0) {
        bool joins = stage == STAGE_SESSION &&
                     strcasecmp(find_argument(count, arguments, "join_container=", "true"), "false") != 0;
        bool has_display = false;
        for (; line && take_variable(pam, line, joins); line = strtok_r(NULL, "\n", &rest))
            has_display |= strncmp(line, "DISPLAY=", strlen("DISPLAY=")) == 0;
        if (has_display)
            drop_hidden_display(pam);
        return !line;
    }

    bool has_answered = status > 0 && line;
    const char *cause = has_answered ? line : "the node cannot tell whether you have a job";
    pam_syslog(pam, has_answered ? LOG_INFO : LOG_ERR, "user %s refused: %s (%s)", uid, cause, program);
    if (!(flags & PAM_SILENT))
        pam_error(pam, "Access denied by pam_berth: %s", cause);
    return false;
}

static bool admits(pam_handle_t *pam, int flags, int count, const char **arguments, enum stage stage)
{
    const char *name = NULL;
    if (pam_get_user(pam, &name, NULL) != PAM_SUCCESS || !name)
        return false;
    const struct passwd *user = pam_modutil_getpwnam(pam, name);
    if (!user)
        return false;
    if (user->pw_uid == 0)
        return true;
    return adopt(pam, flags, count, arguments, user->pw_uid, stage);
}

int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return admits(pamh, flags, argc, argv, STAGE_ACCOUNT) ? PAM_SUCCESS : PAM_PERM_DENIED;
}

/* Again, since sshd may check the account in another process, and pam_systemd moves this one. */
int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return admits(pamh, flags, argc, argv, STAGE_SESSION) ? PAM_SUCCESS : PAM_SESSION_ERR;
}

int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    (void)pamh, (void)flags, (void)argc, (void)argv;
    return PAM_SUCCESS;
}
