#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "lib/base/dates.h"
#include "lib/base/hash.h"
#include "lib/base/heap.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/base/ranges.h"
#include "lib/base/textfile.h"
#include "lib/base/units.h"
#include "support.h"

static void assert_expands(const char *list, const char *expected)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, text);
    struct error err;
    assert_true(hostlist_expand(&arena, list, &names, &err));
    text_join(&text, names.items, names.count, " ");
    assert_string_equal(buf_text(&text), expected);
}

static void assert_folds(const char *list, enum fold fold, const char *expected)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, text);
    struct error err;
    assert_true(hostlist_expand(&arena, list, &names, &err));
    hostlist_fold(&text, names.items, names.count, fold);
    assert_string_equal(buf_text(&text), expected);
}

TEST(host_lists_keep_padding_suffixes_and_order)
{
    assert_expands("gpu[009-011]t", "gpu009t gpu010t gpu011t");
    assert_expands("r2i[4-5]n[0,8],login", "r2i4n0 r2i4n8 r2i5n0 r2i5n8 login");
    assert_folds("n9,n10,n011,n5", FOLD_FOR_PROGRAMS, "n[9-10,011,5]");
    assert_folds("n[5]", FOLD_FOR_PROGRAMS, "n5");
    assert_folds("gpu[009-010]t", FOLD_FOR_PROGRAMS, "gpu009t,gpu010t");
    assert_folds("gpu[009-010]t", FOLD_FOR_PEOPLE, "gpu[009-010]t");
}

TEST(bad_or_huge_host_lists_are_refused)
{
    const char *const lists[] = {
        "n[1-", "n1]", "n[3-1]", "n[a-b]", "n[]", "n[0-999999999]", "a[0-999]b[0-999]c[0-999]"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        SCOPED(arena, arena);
        SCOPED(words, names);
        struct error err;
        if (hostlist_expand(&arena, lists[i], &names, &err))
            fail_msg("%s was accepted", lists[i]);
    }
}

TEST(ranges_are_sorted_and_bounded)
{
    SCOPED(numbers, numbers);
    SCOPED(buf, text);
    assert_true(ranges_parse("12,1-9:4,2,2", 12, &numbers));
    ranges_format(&text, numbers.items, numbers.count);
    assert_string_equal(text.data, "1-2,5,9,12");
    assert_false(ranges_parse("13", 12, &numbers));
    assert_false(ranges_parse("1-5:0", 12, &numbers));
}

TEST(sizes_and_spans_do_not_overflow)
{
    uint64_t mb;
    uint32_t minutes;
    assert_true(parse_megabytes("3T", &mb) && mb == 3 << 20);
    assert_true(parse_megabytes("1025K", &mb) && mb == 2);
    assert_false(parse_megabytes("18446744073709551615G", &mb));
    assert_false(parse_megabytes("-1", &mb));
    assert_true(parse_decimal_megabytes("1.50G", &mb) && mb == 1536);
    assert_true(parse_decimal_megabytes(".1GiB", &mb) && mb == 103);
    assert_true(parse_decimal_megabytes("700", &mb) && mb == 700);
    const char *const refused[] = {"1.G", ".", "1.2.3G", "1G.5", "-1.5G", "1.0001G", "99999999999.5P"};
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(parse_decimal_megabytes(refused[i], &mb));
    assert_true(parse_minutes("1-2:3:4", &minutes) && minutes == 24 * 60 + 124);
    assert_false(parse_minutes("99999999999-0", &minutes));
}

static void assert_date(const char *text, enum date_lean lean, const char *expected)
{
    enum { NOW = 1772884800 }; /* 2026-03-07T12:00:00 in UTC; New York's clocks go forward that night */
    SCOPED(buf, shown);
    int64_t date;
    size_t bad_at;
    assert_true(parse_date(text, NOW, lean, &date, &bad_at));
    format_date_iso(&shown, date);
    assert_string_equal(shown.data, expected);
}

TEST(dates_follow_the_local_calendar)
{
    int64_t date;
    size_t bad_at;
    setenv("TZ", "EST5EDT,M3.2.0,M11.1.0", true);
    tzset();
    assert_date("now+90minutes", DATE_FUTURE, "2026-03-07T08:30:00");
    assert_date("06:00", DATE_FUTURE, "2026-03-08T06:00:00");
    assert_date("06:00", DATE_PAST, "2026-03-07T06:00:00");
    assert_date("2026-07-04T17:30", DATE_FUTURE, "2026-07-04T17:30:00");
    assert_date("tomorrow", DATE_FUTURE, "2026-03-08T00:00:00");
    assert_false(parse_date("2026-13-01", 0, DATE_FUTURE, &date, &bad_at));
}

static bool read_back(const char *bytes, size_t size, struct buf *text)
{
    SCOPED_FD fd = open("file", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(fd_write_all(fd, bytes, size));
    buf_resize(text, 0);
    return textfile_read("file", 100, text);
}

TEST(text_files_read_alike_however_they_were_saved)
{
    SCOPED(buf, text);
    assert_true(read_back("\xef\xbb\xbfx\xc2\xa0y\r\nz\r", 11, &text));
    assert_string_equal(text.data, "x y\nz\n");
    assert_true(read_back("\xff\xfex\0\r\0\n\0", 8, &text));
    assert_string_equal(text.data, "x\n");
    assert_false(read_back("a\0b", 3, &text));
    assert_int_equal(errno, EILSEQ);
}

TEST(the_heap_stays_in_order_as_items_move_and_leave)
{
    enum { ITEMS = 500 };
    SCOPED(heap, heap);
    struct heap_item items[ITEMS] = {0};
    for (size_t i = 0; i < 2 * (size_t)ITEMS; i++)
        heap_put(&heap, &items[i % ITEMS], i * 7919 % 1009);
    for (size_t i = 0; i < ITEMS; i += 5)
        heap_remove(&heap, &items[i]);
    assert_int_equal(heap.count, ITEMS - ITEMS / 5);
    for (uint64_t last = 0; heap.count; heap_remove(&heap, heap_first(&heap))) {
        assert_true(heap_first(&heap)->key >= last);
        last = heap_first(&heap)->key;
    }
}

TEST(the_map_keeps_entries_as_it_grows)
{
    SCOPED(map, map);
    static char values[1000];
    for (uint32_t i = 0; i < COUNT(values); i++)
        map_put(&map, &i, sizeof(i), &values[i]);
    for (uint32_t i = 0; i < COUNT(values); i += 2)
        assert_ptr_equal(map_take(&map, &i, sizeof(i)), &values[i]);
    for (uint32_t i = 0; i < COUNT(values); i++)
        assert_ptr_equal(map_get(&map, &i, sizeof(i)), i % 2 ? &values[i] : NULL);
}

/* Jobs' cgroups are named by a hash, so the values must never change. These are FNV-1a's published ones. */
TEST(hashes_are_those_of_fnv_1a)
{
    assert_int_equal(hash32("", 0), 0x811c9dc5);
    assert_int_equal(hash32("foobar", 6), 0xbf9cf968);
    assert_int_equal(hash64("foobar", 6), 0x85944171f73967e8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(hashes_are_those_of_fnv_1a),
        CASE(host_lists_keep_padding_suffixes_and_order),
        CASE(bad_or_huge_host_lists_are_refused),
        CASE(ranges_are_sorted_and_bounded),
        CASE(sizes_and_spans_do_not_overflow),
        CASE(dates_follow_the_local_calendar),
        CASE(text_files_read_alike_however_they_were_saved),
        CASE(the_heap_stays_in_order_as_items_move_and_leave),
        CASE(the_map_keeps_entries_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
