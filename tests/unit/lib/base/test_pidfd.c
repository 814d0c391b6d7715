/* Signalling through pidfds, on children of the test's own. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/pidfd.h"
#include "support.h"

static pid_t start_sleeper(void)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    for (;;)
        pause();
}

/* Sends its own SIGTERM, which a process that has been sent SIGKILL never gets to die of. */
static int cause_of_end(pid_t pid)
{
    int status;
    kill(pid, SIGTERM);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WTERMSIG(status);
}

TEST(a_pin_names_one_process_and_not_its_id)
{
    SCOPED(pidfd, process);
    pid_t pid = start_sleeper();
    assert_true(pidfd_pin(&process, pid));
    assert_true(pidfd_signal(&process, SIGKILL));
    assert_int_equal(cause_of_end(pid), SIGKILL);
    if (!process.has_fd)
        return;

    /* As if the id had gone to another. */
    process.pid = start_sleeper();
    assert_false(pidfd_signal(&process, SIGKILL));
    assert_false(pidfd_signal_with_value(&process, SIGKILL, 1));
    assert_int_equal(cause_of_end(process.pid), SIGTERM);
}

static struct {
    pid_t stays, leaves;
    size_t listings;
} set;

static void list_set(UNUSED const void *context, struct numbers *pids)
{
    VEC_PUSH(pids, (uint32_t)set.stays);
    if (!set.listings++)
        VEC_PUSH(pids, (uint32_t)set.leaves);
}

TEST(an_id_that_has_left_the_set_since_it_was_listed_gets_nothing)
{
    set.stays = start_sleeper();
    set.leaves = start_sleeper();
    assert_int_equal(pidfd_signal_listed(list_set, NULL, SIGKILL), 2);
    assert_int_equal(cause_of_end(set.stays), SIGKILL);
    assert_int_equal(cause_of_end(set.leaves), SIGTERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_pin_names_one_process_and_not_its_id),
        CASE(an_id_that_has_left_the_set_since_it_was_listed_gets_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
