#include "cmd/submit/giving_up.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/common/commands.h"

/* Made beforehand, since a handler may not format. */
static char last_words[128];

static void give_up(UNUSED int number)
{
    UNUSED ssize_t written = write(STDERR_FILENO, last_words, strlen(last_words));
    _exit(1);
}

static void replace_handler(void (*old)(int), void (*new)(int))
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == old)
            signal(numbers[i], new);
    }
}

void giving_up_allow(uint32_t job_id, JobKind kind)
{
    snprintf(last_words, sizeof(last_words), "%s: Job allocation %u has been revoked%s\n", command_name, job_id,
             kind == JOB_KIND__SALLOC ? "." : "");
    replace_handler(SIG_DFL, give_up);
}

void giving_up_forbid(void)
{
    replace_handler(give_up, SIG_DFL);
}
