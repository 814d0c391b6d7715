#include "lib/wire/channel.h"
#include "lib/wire/features.h"
#include "lib/wire/job_list.h"
#include "support.h"

TEST(a_message_is_taken_only_once_it_is_whole)
{
    SCOPED(arena, arena);
    SCOPED(buf, frame);
    SCOPED(channel, channel);
    frame_put(&frame, MESSAGE(AWAIT_END, await_end, 77));
    for (size_t i = 0; i < frame.size; i++) {
        assert_null(channel_take(&channel, &arena));
        buf_add(&channel.in, frame.data + i, 1);
    }
    assert_int_equal(channel_take(&channel, &arena)->await_end, 77);
    assert_null(channel.fault);
}

static const Message *pass_through_frame(const Message *message, struct arena *arena)
{
    SCOPED(channel, channel);
    frame_put(&channel.in, message);
    return channel_take(&channel, arena);
}

TEST(a_launch_needs_the_features_that_it_uses)
{
    SCOPED(arena, arena);
    Launch launch = LAUNCH__INIT;
    Order order = ORDER__INIT;
    order.kind_case = ORDER__KIND_LAUNCH;
    order.launch = &launch;
    Message *message = MESSAGE(ORDER, order, &order);
    assert_int_equal(pass_through_frame(message, &arena)->n_needs, 0);

    launch.over_memory_kill = launch.serial_hooks = true;
    const Message *received = pass_through_frame(message, &arena);
    assert_int_equal(received->n_needs, 2);
    assert_string_equal(received->needs[0], FEATURE_OVER_MEMORY_KILL);
    assert_string_equal(received->needs[1], FEATURE_SERIAL_HOOKS);
}

TEST(a_message_that_is_passed_on_keeps_a_later_releases_needs)
{
    SCOPED(arena, arena);
    Message *message = MESSAGE(AWAIT_END, await_end, 77);
    message->needs = (char *[]){"later"};
    message->n_needs = 1;
    const Message *received = pass_through_frame(message, &arena);
    assert_int_equal(received->n_needs, 1);
    assert_string_equal(received->needs[0], "later");
}

static void assert_fault(const char *bytes, size_t size, const char *cause)
{
    SCOPED(arena, arena);
    SCOPED(channel, channel);
    buf_add(&channel.in, bytes, size);
    assert_null(channel_take(&channel, &arena));
    assert_non_null(channel.fault);
    assert_contains(channel.fault, cause);
}

TEST(other_versions_and_nonsense_are_named)
{
    assert_fault("\0\0\0\2\0\0\0\0", 8, "different versions");
    assert_fault("\0\0\0\1\x7f\0\0\0", 8, "limit");
    assert_fault("\0\0\0\1\0\0\0\2\x52\x7f", 10, "damaged");
}

TEST(a_long_list_comes_in_pieces_with_each_spec_once)
{
    enum { JOBS = 60000 };
    SCOPED(arena, arena);
    SCOPED(channel, channel);
    SCOPED(job_list, list);
    Job job = JOB__INIT;
    JobSpec spec = JOB_SPEC__INIT;
    list = (struct job_list){&channel.in, "lab"};
    for (job.id = 1; job.id <= JOBS; job.id++)
        job_list_add(&list, &job, &spec, 1 + (job.id > 10), NULL, 0);
    job_list_end(&list);

    size_t pieces = 0, jobs = 0, specs = 0;
    const Message *message;
    for (; (message = channel_take(&channel, &arena))->body_case == MESSAGE__BODY_JOB_LIST; pieces++) {
        assert_string_equal(message->job_list->cluster, "lab");
        for (size_t i = 0; i < message->job_list->n_jobs; i++) {
            assert_int_equal(message->job_list->jobs[i]->job->id, ++jobs);
            specs += message->job_list->jobs[i]->spec != NULL;
        }
    }
    assert_int_equal(message->body_case, MESSAGE__BODY_DONE);
    assert_true(pieces > 1);
    assert_int_equal(jobs, JOBS);
    assert_int_equal(specs, 2);
}

TEST(a_message_that_no_peer_could_read_becomes_a_failure)
{
    SCOPED(arena, arena);
    SCOPED(buf, text);
    SCOPED(channel, channel);
    Done done = DONE__INIT;
    const Message *message = MESSAGE(DONE, done, &done);
    buf_fill(&text, 'x', LARGEST_MESSAGE);
    done.notes = text.data;
    done.notes += protobuf_c_message_get_packed_size(&message->base) - LARGEST_MESSAGE;
    assert_true(frame_put(&channel.in, message));
    done.notes--;
    assert_false(frame_put(&channel.in, message));
    frame_put(&channel.in, MESSAGE(AWAIT_END, await_end, 77));

    assert_int_equal(channel_take(&channel, &arena)->body_case, MESSAGE__BODY_DONE);
    assert_int_equal(channel_take(&channel, &arena)->failure->code, ERR_TOO_LONG);
    assert_int_equal(channel_take(&channel, &arena)->await_end, 77);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_message_is_taken_only_once_it_is_whole),
        CASE(a_launch_needs_the_features_that_it_uses),
        CASE(a_message_that_is_passed_on_keeps_a_later_releases_needs),
        CASE(a_message_that_no_peer_could_read_becomes_a_failure),
        CASE(other_versions_and_nonsense_are_named),
        CASE(a_long_list_comes_in_pieces_with_each_spec_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
