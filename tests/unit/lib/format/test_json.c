#include "lib/format/slurm_values.h"
#include "support.h"

TEST(json_is_written_as_the_library_would_write_it)
{
    static const char *const documents[] = {
        "{}",
        "[]",
        "[[], {}, [[1]], {\"a\": {\"b\": [null, true, false]}}]",
        "[0, -1, 9223372036854775807, -9223372036854775808, 1.0, 0.1, -2.5e300, 0.3333333333333333]",
        "[\"\", \"plain / ~\", \"a\\\"b\", \"a\\\\b\", \"a\\nb\\u0001\\u007f\", \"\\u00e9\\ud83d\\ude00\"]",
        "{\"z\": 1, \"a\": 2, \"\": 3, \"\\u00e9\\t\\\"\": 4}",
    };
    for (size_t i = 0; i < COUNT(documents); i++) {
        SCOPED(buf, written);
        json_t *value = json_loads(documents[i], 0, NULL);
        assert_non_null(value);
        char *expected = json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        format_json_within(&written, value, 0);
        assert_string_equal(buf_text(&written), expected);
        free(expected);
    }
}

TEST(numbers_that_are_shared_keep_their_own_values)
{
    SCOPED(arena, arena);
    json_t *object = json_object();
    for (int i = -1000; i < 1000; i++)
        put_number_if(object, arena_printf(&arena, "%d", i), i % 3, i / 2);
    put_limit(object, "unlimited", UINT32_MAX);
    for (int i = -1000; i < 1000; i++) {
        const json_t *number = json_object_get(object, arena_printf(&arena, "%d", i));
        assert_int_equal(json_is_true(json_object_get(number, "set")), i % 3 != 0);
        assert_true(json_is_false(json_object_get(number, "infinite")));
        assert_int_equal(json_integer_value(json_object_get(number, "number")), i % 3 ? i / 2 : 0);
    }
    assert_true(json_is_true(json_object_get(json_object_get(object, "unlimited"), "infinite")));
    json_decref(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(json_is_written_as_the_library_would_write_it),
        CASE(numbers_that_are_shared_keep_their_own_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
