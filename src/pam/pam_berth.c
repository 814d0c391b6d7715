/* pam_berth.so: admits only root and users who have a job on this node, and puts their login inside that job.
 *
 * It runs inside sshd, so it keeps to libc and leaves the work to `berth adopt`. Its arguments are state=FOLDER and
 * berth=PROGRAM. */
#include <errno.h>
#include <fcntl.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

enum { LONGEST_ANSWER = 16384, LONGEST_VARIABLE = 4200 };

static const char *argument(int count, const char **words, const char *key, const char *usual)
{
    for (int i = 0; i < count; i++)
        if (strncmp(words[i], key, strlen(key)) == 0)
            return words[i] + strlen(key);
    return usual;
}

/* Returns its wait status, or -1. The host program's own handler must not reap it first. */
static int capture(char *const *arguments, char *const *environment, char *answer)
{
    struct sigaction usual = {.sa_handler = SIG_DFL}, before;
    posix_spawn_file_actions_t actions;
    int ends[2], status = -1;
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    sigaction(SIGCHLD, &usual, &before);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int trouble = posix_spawn(&pid, arguments[0], &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    int size = trouble ? 0 : pam_modutil_read(ends[0], answer, LONGEST_ANSWER - 1);
    answer[size > 0 ? size : 0] = '\0';
    close(ends[0]);
    while (!trouble && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    sigaction(SIGCHLD, &before, NULL);
    return status;
}

static bool adopt(pam_handle_t *pam, int flags, int count, const char **words, uid_t user)
{
    char answer[LONGEST_ANSWER], uid[16], pid[16], state[LONGEST_VARIABLE];
    char *program = (char *)argument(count, words, "berth=", BERTH_PROGRAM), *rest = NULL;
    snprintf(uid, sizeof(uid), "%u", user);
    snprintf(pid, sizeof(pid), "%d", getpid());
    snprintf(state, sizeof(state), "BERTH_STATE=%s", argument(count, words, "state=", ""));
    int status = capture((char *[]){program, "adopt", uid, pid, NULL}, (char *[]){state, NULL}, answer);
    if (status == 0) {
        for (char *line = strtok_r(answer, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            pam_putenv(pam, line);
        return true;
    }
    const char *cause =
        status > 0 && strtok_r(answer, "\n", &rest) ? answer : "the node cannot tell whether you have a job";
    pam_syslog(pam, cause == answer ? LOG_INFO : LOG_ERR, "user %s refused: %s (%s)", uid, cause, program);
    if (!(flags & PAM_SILENT))
        pam_error(pam, "Access denied by pam_berth: %s", cause);
    return false;
}

static bool admits(pam_handle_t *pam, int flags, int count, const char **words)
{
    const char *name = NULL;
    const struct passwd *user =
        pam_get_user(pam, &name, NULL) == PAM_SUCCESS && name ? pam_modutil_getpwnam(pam, name) : NULL;
    return user && (user->pw_uid == 0 || adopt(pam, flags, count, words, user->pw_uid));
}

int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return admits(pamh, flags, argc, argv) ? PAM_SUCCESS : PAM_PERM_DENIED;
}

/* Again, since sshd may check the account in another process, and pam_systemd moves this one. */
int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return admits(pamh, flags, argc, argv) ? PAM_SUCCESS : PAM_SESSION_ERR;
}

int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    (void)pamh, (void)flags, (void)argc, (void)argv;
    return PAM_SUCCESS;
}
