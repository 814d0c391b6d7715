/* berth-session USER, which is started for a job under UsePAM. It holds a session of the PAM service "slurm", so that
 * the site's modules run in no process of the job's or of a daemon's. lib/node/session.h has what it says. */
#include <errno.h>
#include <security/pam_appl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/sysfs.h"
#include "lib/node/session.h"

#define SERVICE "slurm"

/* Nobody is there to answer, but a module may have something to tell. */
static int converse(int count, const struct pam_message **messages, struct pam_response **responses,
                    UNUSED void *context)
{
    for (int i = 0; i < count; i++)
        if (messages[i]->msg_style != PAM_TEXT_INFO && messages[i]->msg_style != PAM_ERROR_MSG)
            return PAM_CONV_ERR;
    *responses = xcalloc((size_t)count, sizeof(**responses));
    return PAM_SUCCESS;
}

static int start(const char *user, pam_handle_t **pam)
{
    static const struct pam_conv conversation = {.conv = converse};
#ifdef HAS_PAM_CONFDIR
    SCOPED(arena, arena);
    if (*sysfs_path(&arena, "%s", ""))
        return pam_start_confdir(SERVICE, user, &conversation, sysfs_path(&arena, "/etc/pam.d"), pam);
#endif
    return pam_start(SERVICE, user, &conversation, pam);
}

static int open_session(const char *user, pam_handle_t **pam)
{
    int status = start(user, pam);
    if (status == PAM_SUCCESS)
        status = pam_set_item(*pam, PAM_RUSER, user);
    if (status == PAM_SUCCESS)
        status = pam_setcred(*pam, PAM_ESTABLISH_CRED);
    return status == PAM_SUCCESS ? pam_open_session(*pam, 0) : status;
}

static void read_limits(struct session_limits *limits)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &limits->of[resource]);
    limits->nice = getpriority(PRIO_PROCESS, 0);
}

int main(int argc, char **argv)
{
    if (argc != 2 || isatty(STDIN_FILENO)) {
        fputs("berth-session holds a job's PAM session for its supervisor, and is not for use by hand.\n", stderr);
        return 2;
    }
    pam_handle_t *pam = NULL;
    struct session_answer answer = {.failure = ""};
    int status = open_session(argv[1], &pam);
    if (status == PAM_SUCCESS)
        read_limits(&answer.limits);
    else
        snprintf(answer.failure, sizeof(answer.failure), "%s", pam_strerror(pam, status));
    send(STDIN_FILENO, &answer, sizeof(answer), MSG_NOSIGNAL);

    if (status == PAM_SUCCESS) {
        while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
            continue;
        pam_close_session(pam, 0);
        pam_setcred(pam, PAM_DELETE_CRED);
    }
    if (pam)
        pam_end(pam, status);
    return status != PAM_SUCCESS;
}
