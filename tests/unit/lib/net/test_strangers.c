#include "lib/net/strangers.h"
#include "support.h"

enum { TOTAL = 6, PER_SOURCE = 4, GRACE_MS = 100, SEATS = 64 };

struct seat {
    const char *source;
    int64_t since_ms;
    struct stranger *place; /* NULL if the seat is empty */
};

static struct seat seats[SEATS];
static struct seat *evicted;

static void evict(void *owner)
{
    assert_null(evicted);
    evicted = owner;
    evicted->place = NULL;
}

static struct strangers *begin(void)
{
    memset(seats, 0, sizeof(seats));
    return strangers_new(&(struct stranger_limits){.total = TOTAL, .per_source = PER_SOURCE, .grace_ms = GRACE_MS},
                         evict);
}

static void end(struct strangers *strangers)
{
    for (size_t i = 0; i < SEATS; i++)
        stranger_leave(seats[i].place);
    strangers_free(strangers);
}

static bool enter(struct strangers *strangers, struct seat *seat, const char *source, int64_t now_ms)
{
    evicted = NULL;
    *seat = (struct seat){.source = source, .since_ms = now_ms};
    seat->place = stranger_enter(strangers, source, now_ms, seat);
    return seat->place != NULL;
}

TEST(who_makes_room_for_a_newcomer)
{
    enum { REFUSED = -2, NOBODY = -1 };
    /* Each letter is a source, and they came one millisecond apart, from time 0. */
    static const struct {
        const char *why, *waiting, *newcomer;
        int64_t now_ms;
        int victim;
    } cases[] = {
        {"there is room", "aaab", "a", 10, NOBODY},
        {"a source has its share", "baaaa", "a", 10, REFUSED},
        {"its own oldest has had its grace, and not another's", "baaaa", "a", 101, 1},
        {"one source's share leaves room for others", "aaaa", "b", 10, NOBODY},
        {"all are taken, so the source with the most pays", "baaaac", "d", 10, 1},
        {"but first one that has had its grace", "baaaac", "d", 100, 0},
        {"nobody pays for a source that would have as many", "aaabbc", "b", 10, REFUSED},
        {"nor when all have one", "abcdef", "g", 10, REFUSED},
    };
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct strangers *strangers = begin();
        for (size_t at = 0; cases[i].waiting[at]; at++)
            assert_true(enter(strangers, &seats[at], names[cases[i].waiting[at] - 'a'], (int64_t)at));
        int victim = REFUSED;
        if (enter(strangers, &seats[SEATS - 1], cases[i].newcomer, cases[i].now_ms))
            victim = evicted ? (int)(evicted - seats) : NOBODY;
        if (victim != cases[i].victim)
            fail_msg("%s: %d, not %d", cases[i].why, victim, cases[i].victim);
        end(strangers);
    }
}

/* Of one source, or of all for NULL. */
static size_t count(const char *source)
{
    size_t total = 0;
    for (size_t i = 0; i < SEATS; i++)
        if (seats[i].place && (!source || streq(seats[i].source, source)))
            total++;
    return total;
}

TEST(the_limits_hold_and_a_few_hosts_cannot_shut_another_out)
{
    struct strangers *strangers = begin();
    uint64_t seed = 1;
    for (int64_t now_ms = 0; now_ms < 200000; now_ms += pick(&seed, 8)) {
        struct seat *seat = &seats[pick(&seed, SEATS)];
        if (seat->place) {
            stranger_leave(seat->place);
            seat->place = NULL;
            continue;
        }
        const char *source = ONE_OF(&seed, "flood", "flood", "flood", "other flood", "other flood", "honest");
        size_t own = count(source);
        bool has_entered = enter(strangers, seat, source, now_ms);
        assert_true(has_entered || own > 0);
        assert_true(has_entered || !evicted);
        if (evicted && now_ms - evicted->since_ms < GRACE_MS)
            assert_true(count(evicted->source) >= count(source));
        assert_true(count(source) <= PER_SOURCE && count(NULL) <= TOTAL);
    }
    end(strangers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(who_makes_room_for_a_newcomer),
        CASE(the_limits_hold_and_a_few_hosts_cannot_shut_another_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
