/* The agent's logic, with supervisors and a controller that the test plays. */
#include "daemon/agent/agent.h"
#include "support.h"

static struct world {
    struct agent_job *job;
    size_t starts, removals, sent;
    Report last;
    int tidyings;
    bool processes_left;
    Report journal[2];
    size_t journal_size;
} world;

static void tell_controller(UNUSED void *context, const Message *message)
{
    world.sent++;
    if (message->body_case == MESSAGE__BODY_REPORT)
        world.last = *message->report;
}

static void *start_supervisor(UNUSED void *context, struct agent_job *job, UNUSED const Message *launch)
{
    world.starts++;
    return world.job = job;
}

static void *find_supervisor(UNUSED void *context, UNUSED struct agent_job *job)
{
    return NULL;
}

static void tell_supervisor(UNUSED void *context, UNUSED void *supervisor, UNUSED const Message *message)
{
}

static void hang_up(UNUSED void *context, UNUSED void *supervisor)
{
}

static void read_journal(UNUSED void *context, UNUSED const Attempt *attempt, struct reports *reports)
{
    for (size_t i = 0; i < world.journal_size; i++)
        VEC_PUSH(reports, record_clone(&world.journal[i]));
}

static void remove_files(UNUSED void *context, UNUSED const Attempt *attempt)
{
    world.removals++;
}

static bool clear_session(UNUSED void *context, UNUSED const Report *ready)
{
    return !world.processes_left;
}

static void start_tidying(UNUSED void *context, UNUSED const Attempt *attempt, UNUSED const Aftercare *aftercare)
{
    world.tidyings++;
}

static struct agent *begin(size_t journal_size)
{
    static const struct agent_io io = {
        .node = "n",
        .boot_id = "boot",
        .tell_controller = tell_controller,
        .start_supervisor = start_supervisor,
        .find_supervisor = find_supervisor,
        .tell_supervisor = tell_supervisor,
        .hang_up = hang_up,
        .read_journal = read_journal,
        .remove_files = remove_files,
        .clear_session = clear_session,
        .start_tidying = start_tidying,
    };
    world = (struct world){.journal = {REPORT__INIT, REPORT__INIT}, .journal_size = journal_size};
    world.journal[0].boot_id = "boot";
    world.journal[1].kind = REPORT__KIND__JOB_ENDED;
    world.journal[1].status = 7;
    return agent_new(&io);
}

static void order(struct agent *agent, Order *what)
{
    Attempt attempt = ATTEMPT__INIT;
    attempt.job_id = 5;
    what->attempt = &attempt;
    agent_obey(agent, MESSAGE(ORDER, order, what));
    what->attempt = NULL;
}

TEST(a_repeated_launch_starts_nothing)
{
    struct agent *agent = begin(0);
    order(agent, ORDER(LAUNCH, launch, &(Launch)LAUNCH__INIT));
    order(agent, ORDER(LAUNCH, launch, &(Launch)LAUNCH__INIT));
    assert_int_equal(world.starts, 1);
    agent_job_lose_supervisor(world.job);
    assert_int_equal(world.last.kind, REPORT__KIND__NEVER_STARTED);
    agent_free(agent);
}

TEST(an_end_in_the_journal_is_repeated_until_the_controller_has_it)
{
    struct agent *agent = begin(2);
    agent_adopt(agent, 5, 0);
    world.last.status = 0;
    agent_enrol(agent, 1);
    assert_int_equal(world.last.status, 7);
    assert_int_equal(world.removals, 0);
    order(agent, ORDER(FORGET, forget, &(Empty)EMPTY__INIT));
    world.sent = 0;
    agent_enrol(agent, 1);
    assert_true(world.removals == 1 && world.sent == 1);
    agent_free(agent);
}

TEST(a_dead_supervisors_job_ends_only_when_its_processes_are_gone)
{
    struct agent *agent = begin(1);
    world.processes_left = true;
    agent_adopt(agent, 5, 0);
    agent_retry(agent);
    assert_int_equal(world.last.kind, REPORT__KIND__READY);
    world.processes_left = false;
    agent_retry(agent);
    assert_true(world.last.kind == REPORT__KIND__JOB_ENDED && world.last.state == JOB_STATE__NODE_FAIL);
    agent_free(agent);
}

TEST(a_dead_supervisors_job_ends_only_when_its_folders_are_gone_even_after_a_reboot)
{
    static char *const boots[] = {"boot", "earlier"};
    Aftercare aftercare = AFTERCARE__INIT;
    aftercare.base_paths = (char *[]){"/local"};
    aftercare.n_base_paths = 1;
    Attempt attempt = attempt_of(5, 0);
    for (size_t i = 0; i < COUNT(boots); i++) {
        struct agent *agent = begin(1);
        world.journal[0].boot_id = boots[i];
        world.journal[0].aftercare = &aftercare;
        agent_adopt(agent, 5, 0);
        agent_retry(agent);
        assert_true(world.tidyings == 1 && world.last.kind == REPORT__KIND__READY);
        agent_end_tidying(agent, &attempt);
        assert_int_equal(world.last.kind, REPORT__KIND__JOB_ENDED);
        agent_free(agent);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_repeated_launch_starts_nothing),
        CASE(an_end_in_the_journal_is_repeated_until_the_controller_has_it),
        CASE(a_dead_supervisors_job_ends_only_when_its_processes_are_gone),
        CASE(a_dead_supervisors_job_ends_only_when_its_folders_are_gone_even_after_a_reboot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
