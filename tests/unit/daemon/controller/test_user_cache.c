/* How long the answers of the name service are used, and what waits for them. */
#include "daemon/controller/core/user_cache.h"
#include "support.h"

enum { USER = 1000, JOB = 7, SECOND_US = 1000000 };

/* What an inquiry comes to. */
enum verdict { YES, NO, WAITS, FAILS };

static struct {
    struct controller_io io;
    struct user_cache *cache;
    int64_t now_us;
    size_t asked, told, jobs_told;
} world;

static int64_t steady_us(UNUSED void *context)
{
    return world.now_us;
}

static void look_up(UNUSED void *context, UNUSED const struct name_question *question)
{
    world.asked++;
}

static void on_news(UNUSED void *context, UNUSED uint32_t ticket, const struct numbers *job_ids)
{
    world.told++;
    world.jobs_told += job_ids->count;
}

static void begin(void)
{
    user_cache_free(world.cache);
    memset(&world, 0, sizeof(world));
    world.now_us = SECOND_US;
    world.io = (struct controller_io){.steady_us = steady_us, .look_up = look_up};
    world.cache = user_cache_new(&world.io, on_news, NULL);
}

static void pass_time(int64_t seconds)
{
    world.now_us += seconds * SECOND_US;
    user_cache_check_deadlines(world.cache);
}

static enum verdict verdict_of(struct name_inquiry *inquiry, bool is_yes)
{
    name_inquiry_end(world.cache, inquiry);
    if (!name_inquiry_is_answered(inquiry))
        return inquiry->awaited ? WAITS : FAILS;
    return is_yes ? YES : NO;
}

static enum verdict is_member(uid_t uid)
{
    struct name_inquiry inquiry = {.since_us = world.now_us, .job_id = JOB};
    name_inquiry_begin(world.cache, &inquiry);
    return verdict_of(&inquiry, user_cache_is_in_any(world.cache, uid, uid, "lab"));
}

static enum verdict has_name(uid_t uid)
{
    struct name_inquiry inquiry = {.since_us = world.now_us};
    name_inquiry_begin(world.cache, &inquiry);
    return verdict_of(&inquiry, strcmp(user_cache_name(world.cache, uid), "ada") == 0);
}

static void answer_membership(uid_t uid, enum lookup outcome)
{
    user_cache_take_answer(world.cache, &(struct name_question){IS_IN_GROUPS, uid, uid, "lab"},
                           &(struct name_answer){.outcome = outcome});
}

static void answer_name(uid_t uid, enum lookup outcome)
{
    SCOPED(name_answer, answer);
    answer.outcome = outcome;
    if (outcome == LOOKUP_FOUND)
        buf_puts(&answer.name, "ada");
    user_cache_take_answer(world.cache, &(struct name_question){NAME_OF_USER, .uid = uid, .text = ""}, &answer);
}

static void begin_with_member(void)
{
    begin();
    assert_int_equal(is_member(USER), WAITS);
    answer_membership(USER, LOOKUP_FOUND);
    assert_int_equal(is_member(USER), YES);
}

static void those_who_ask_alike_share_a_look_up(UNUSED void **state)
{
    begin();
    for (int i = 0; i < 3; i++)
        assert_int_equal(is_member(USER), WAITS);
    answer_membership(USER, LOOKUP_FOUND);
    pass_time(59);
    assert_int_equal(is_member(USER), YES);
    assert_int_equal(world.asked, 1);
    assert_int_equal(world.jobs_told, 3);
}

static void an_old_yes_is_served_while_it_is_refreshed_but_not_a_very_old_one(UNUSED void **state)
{
    begin_with_member();
    pass_time(61);
    assert_int_equal(is_member(USER), YES);
    assert_int_equal(world.asked, 2);
    answer_membership(USER, LOOKUP_FOUND);
    pass_time(301);
    assert_int_equal(is_member(USER), WAITS);
    answer_membership(USER, LOOKUP_NONE);
    assert_int_equal(is_member(USER), NO);
}

static void a_later_request_is_not_refused_by_an_earlier_no(UNUSED void **state)
{
    begin();
    is_member(USER);
    answer_membership(USER, LOOKUP_NONE);
    assert_int_equal(is_member(USER), NO);
    world.now_us++;
    assert_int_equal(is_member(USER), WAITS);
}

static void a_membership_outlasts_failures_for_an_hour_and_then_is_no_no(UNUSED void **state)
{
    begin_with_member();
    pass_time(3000);
    assert_int_equal(is_member(USER), WAITS);
    answer_membership(USER, LOOKUP_FAILED);
    assert_int_equal(is_member(USER), YES);
    pass_time(601);
    assert_int_equal(is_member(USER), WAITS);
    answer_membership(USER, LOOKUP_FAILED);
    assert_int_equal(is_member(USER), FAILS);
}

static void a_look_up_that_hangs_counts_as_failed_until_it_is_answered(UNUSED void **state)
{
    begin();
    assert_int_equal(has_name(USER), WAITS);
    assert_int_equal(user_cache_next_deadline(world.cache), 10 * SECOND_US);
    pass_time(10);
    assert_int_equal(world.told, 1);
    pass_time(100);
    assert_int_equal(has_name(USER), FAILS);
    answer_name(USER, LOOKUP_FOUND);
    assert_int_equal(has_name(USER), YES);
    assert_int_equal(world.asked, 1);
}

static void a_name_outlasts_a_no_for_ten_minutes(UNUSED void **state)
{
    begin();
    user_cache_recall(world.cache, USER, "ada", USER);
    assert_int_equal(has_name(USER), WAITS);
    answer_name(USER, LOOKUP_NONE);
    assert_int_equal(has_name(USER), YES);
    pass_time(601);
    assert_int_equal(has_name(USER), WAITS);
    answer_name(USER, LOOKUP_NONE);
    assert_int_equal(has_name(USER), NO);
}

static void nothing_is_used_unchecked_once_all_is_doubted(UNUSED void **state)
{
    begin_with_member();
    user_cache_doubt_all(world.cache);
    pass_time(1);
    assert_int_equal(is_member(USER), WAITS);
}

static void pending_look_ups_are_limited(UNUSED void **state)
{
    begin();
    for (uid_t uid = 0; uid < 100; uid++)
        user_cache_shown_name(world.cache, uid);
    assert_int_equal(world.asked, 16);

    struct name_inquiry inquiry = {0};
    name_inquiry_begin(world.cache, &inquiry);
    for (uid_t uid = 100; uid < 200; uid++)
        user_cache_name(world.cache, uid);
    assert_int_equal(verdict_of(&inquiry, false), WAITS);
    assert_int_equal(world.asked, 32);

    for (uid_t uid = USER; world.asked < 1024; uid++)
        assert_int_equal(has_name(uid), WAITS);
    assert_int_equal(has_name(9 * USER), FAILS);
    assert_int_equal(world.asked, 1024);
}

static void a_full_cache_forgets_what_has_gone_longest_unused(UNUSED void **state)
{
    begin_with_member();
    user_cache_recall(world.cache, USER, "ada", USER);
    for (uid_t uid = USER + 1; uid < 400000; uid++) {
        user_cache_recall(world.cache, uid, "other", uid);
        if (uid % 1000 == 0)
            assert_int_equal(is_member(USER), YES);
    }
    assert_string_equal(user_cache_shown_name(world.cache, USER), "1000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(those_who_ask_alike_share_a_look_up),
        CASE(an_old_yes_is_served_while_it_is_refreshed_but_not_a_very_old_one),
        CASE(a_later_request_is_not_refused_by_an_earlier_no),
        CASE(a_membership_outlasts_failures_for_an_hour_and_then_is_no_no),
        CASE(a_look_up_that_hangs_counts_as_failed_until_it_is_answered),
        CASE(a_name_outlasts_a_no_for_ten_minutes),
        CASE(nothing_is_used_unchecked_once_all_is_doubted),
        CASE(pending_look_ups_are_limited),
        CASE(a_full_cache_forgets_what_has_gone_longest_unused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
