/* What must hold of the job's and the node's state machines, whatever their tables say. */
#include "lib/model/job.h"
#include "lib/model/job_state.h"
#include "lib/model/node_state.h"
#include "support.h"

static Job job_in(enum job_phase phase)
{
    Job job = JOB__INIT;
    job_set_phase(&job, phase, JOB_STATE__TIMEOUT);
    return job;
}

static enum job_phase after_or_same(enum job_phase phase, enum job_event event)
{
    enum job_phase next = job_phase_after(phase, event);
    return next == JOB_NO_PHASE ? phase : next;
}

TEST(any_job_can_be_ended)
{
    for (enum job_phase phase = JOB_PENDING; phase < JOB_PHASES; phase++)
        assert_int_equal(after_or_same(after_or_same(phase, JOB_END), JOB_GONE), JOB_FINISHED);
}

TEST(a_job_keeps_its_resources_until_its_processes_have_gone)
{
    for (enum job_phase phase = JOB_PENDING; phase < JOB_PHASES; phase++) {
        for (enum job_event event = 0; event < JOB_EVENTS; event++) {
            Job before = job_in(phase);
            Job after = job_in(after_or_same(phase, event));
            if (job_has_processes(&before) && !job_has_processes(&after))
                assert_int_equal(event, JOB_GONE);
            if (job_has_processes(&before) && !job_is_active(&before))
                assert_false(job_is_active(&after));
        }
    }
}

static bool is_by_a_person(enum node_event event)
{
    return event <= NODE_SET_REASON;
}

static void check_node(struct node_state before, enum node_event event)
{
    struct node_state after = node_state_after(before, event);
    struct node_state again = node_state_after(after, event);
    assert_memory_equal(&after, &again, sizeof(after));
    if (is_by_a_person(event)) {
        assert_int_equal(after.link, before.link);
        assert_int_not_equal(after.drain, NODE_ON_TRIAL);
        return;
    }
    /* Only a person's `scontrol reboot` reaches a node that is down, and as in Slurm it brings that back. */
    if (before.down == NODE_DOWN)
        assert_int_equal(after.down, event == NODE_REBOOT ? NODE_UP : NODE_DOWN);
    if (before.drain == NODE_DRAINED)
        assert_int_equal(after.drain, NODE_DRAINED);
}

TEST(only_a_person_undoes_what_a_person_did_to_a_node)
{
    for (enum node_down down = NODE_UP; down <= NODE_GIVEN_UP; down++)
        for (enum node_drain drain = NODE_NOT_DRAINED; drain <= NODE_ON_TRIAL; drain++)
            for (enum node_link link = NODE_ABSENT; link <= NODE_SILENT; link++)
                for (enum node_event event = 0; event < NODE_EVENTS; event++)
                    check_node((struct node_state){down, drain, link}, event);
}

TEST(resuming_a_node_puts_it_in_service)
{
    struct node_state out = {NODE_GIVEN_UP, NODE_ON_TRIAL, NODE_CONNECTED};
    assert_false(node_state_is_in_service(node_state_after(out, NODE_SET_UNDRAIN)));
    assert_true(node_state_is_in_service(node_state_after(out, NODE_SET_RESUME)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(any_job_can_be_ended),
        CASE(a_job_keeps_its_resources_until_its_processes_have_gone),
        CASE(only_a_person_undoes_what_a_person_did_to_a_node),
        CASE(resuming_a_node_puts_it_in_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
