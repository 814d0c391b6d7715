/* The table of the supervisor's state machine. */
#include "daemon/supervisor/core/phase.h"
#include "lib/base/bits.h"
#include "support.h"

/* The phases that can be reached from one without some events, as a set of bits. */
static uint64_t reachable(enum phase from, uint64_t barred_events)
{
    uint64_t seen = BIT(from);
    for (size_t round = 0; round < PHASES; round++) {
        for (enum phase phase = PHASE_SETUP; phase < PHASES; phase++)
            for (enum phase_event event = 0; event < PHASE_EVENTS; event++)
                if (seen & BIT(phase) && !(barred_events & BIT(event)) && phase_after(phase, event))
                    seen |= BIT(phase_after(phase, event));
    }
    return seen;
}

TEST(the_usual_lives_of_a_job_are_allowed)
{
    static const struct {
        enum phase_event event;
        enum phase then;
    } lives[][PHASE_EVENTS + 1] = {
        {{EVENT_PREPARED, PHASE_RUNNING},
         {EVENT_STOP, PHASE_STOPPING},
         {EVENT_EMPTIED, PHASE_RELEASING},
         {EVENT_FINISHED, PHASE_ENDED},
         {EVENT_END_SAFE, PHASE_DONE}},
        {{EVENT_PROLOG_BEGUN, PHASE_PROLOG},
         {EVENT_PREPARED, PHASE_RUNNING},
         {EVENT_SUSPEND, PHASE_SUSPENDED},
         {EVENT_RESUME, PHASE_RUNNING},
         {EVENT_SUSPEND, PHASE_SUSPENDED},
         {EVENT_STOP, PHASE_STOPPING},
         {EVENT_EMPTIED, PHASE_RELEASING},
         {EVENT_EPILOG_DUE, PHASE_EPILOG_DUE},
         {EVENT_EPILOG_BEGUN, PHASE_EPILOG},
         {EVENT_FINISHED, PHASE_ENDED}},
        {{EVENT_PROLOG_BEGUN, PHASE_PROLOG}, {EVENT_STOP, PHASE_PROLOG_STOPPING}, {EVENT_PREPARED, PHASE_STOPPING}},
        {{EVENT_STOP, PHASE_STOPPING}, {EVENT_EMPTIED, PHASE_RELEASING}, {EVENT_NOTE_BEGUN, PHASE_STOPPING}},
    };
    for (size_t life = 0; life < COUNT(lives); life++) {
        struct phase_machine *machine = phase_machine_new();
        bool was_stopped = false, has_finished = false;
        for (size_t i = 0; lives[life][i].then != PHASE_NONE; i++) {
            phase_apply(machine, lives[life][i].event);
            was_stopped = was_stopped || lives[life][i].event == EVENT_STOP;
            has_finished = has_finished || lives[life][i].event == EVENT_FINISHED;
            assert_int_equal(phase_now(machine), lives[life][i].then);
            assert_int_equal(phase_is_stopping(machine), was_stopped);
            assert_int_equal(phase_has_ended(machine), has_finished);
        }
        phase_machine_free(machine);
    }
}

TEST(every_phase_is_reached_and_leads_to_the_end)
{
    for (enum phase phase = PHASE_SETUP; phase < PHASES; phase++) {
        assert_true(reachable(PHASE_SETUP, 0) & BIT(phase));
        assert_true(reachable(phase, 0) & BIT(PHASE_DONE));
    }
}

TEST(a_job_can_be_stopped_at_any_time_and_then_never_runs)
{
    uint64_t running = BIT(PHASE_SETUP) | BIT(PHASE_PROLOG) | BIT(PHASE_RUNNING) | BIT(PHASE_SUSPENDED);
    for (enum phase phase = PHASE_SETUP; phase < PHASES; phase++) {
        enum phase stopped = phase_after(phase, EVENT_STOP);
        assert_int_not_equal(stopped, PHASE_NONE);
        assert_int_equal(reachable(stopped, 0) & running, 0);
    }
    assert_int_equal(reachable(PHASE_SETUP, BIT(EVENT_STOP)), running);
}

TEST(nothing_is_given_up_or_reported_while_a_process_or_a_prolog_is_left)
{
    uint64_t late = BIT(PHASE_RELEASING) | BIT(PHASE_EPILOG_DUE) | BIT(PHASE_EPILOG) | BIT(PHASE_ENDED);
    assert_int_equal(reachable(PHASE_SETUP, BIT(EVENT_EMPTIED)) & late, 0);
    assert_int_equal(reachable(PHASE_PROLOG, BIT(EVENT_PREPARED)), BIT(PHASE_PROLOG) | BIT(PHASE_PROLOG_STOPPING));
    assert_int_equal(reachable(PHASE_ENDED, 0), BIT(PHASE_ENDED) | BIT(PHASE_DONE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_usual_lives_of_a_job_are_allowed),
        CASE(every_phase_is_reached_and_leads_to_the_end),
        CASE(a_job_can_be_stopped_at_any_time_and_then_never_runs),
        CASE(nothing_is_given_up_or_reported_while_a_process_or_a_prolog_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
