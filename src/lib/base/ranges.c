#include "lib/base/ranges.h"

#include "lib/base/bits.h"
#include "lib/base/text.h"

/* Bounds the work that overlapping ranges can cause. */
enum { MAX_NUMBERS = 8 * 1000 * 1000 };

static bool scan_range(const char **cursor, uint32_t max, struct numbers *numbers)
{
    uint64_t first;
    uint64_t last;
    uint64_t step = 1;
    if (!scan_number(cursor, max, &first))
        return false;
    last = first;
    if (scan_byte(cursor, '-') && !scan_number(cursor, max, &last))
        return false;
    if (scan_byte(cursor, ':') && !scan_number(cursor, UINT32_MAX, &step))
        return false;
    if (last < first || !step || numbers->count + (last - first) / step >= MAX_NUMBERS)
        return false;
    for (uint64_t number = first; number <= last; number += step)
        VEC_PUSH(numbers, (uint32_t)number);
    return true;
}

bool ranges_parse(const char *text, uint32_t max, struct numbers *numbers)
{
    bool bracket = scan_byte(&text, '[');
    do {
        if (!scan_range(&text, max, numbers))
            return false;
    } while (scan_byte(&text, ',') && *text);
    if ((bracket && !scan_byte(&text, ']')) || *text)
        return false;

    VEC_SORT(numbers, compare_u32);
    size_t kept = 0;
    VEC_EACH (number, numbers)
        if (!kept || numbers->items[kept - 1] != *number)
            numbers->items[kept++] = *number;
    numbers->count = kept;
    return true;
}

void ranges_format(struct buf *out, const uint32_t *numbers, size_t count)
{
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && numbers[last + 1] == numbers[last] + 1;)
            last++;
        buf_printf(out, "%s%u", first ? "," : "", numbers[first]);
        if (last > first)
            buf_printf(out, "-%u", numbers[last]);
    }
}

void ranges_format_repeats(struct buf *out, const uint32_t *numbers, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && numbers[end] == numbers[first];)
            end++;
        buf_printf(out, "%s%u", first ? "," : "", numbers[first]);
        if (end - first > 1)
            buf_printf(out, "(x%zu)", end - first);
    }
}

void format_bits(struct buf *out, const uint64_t *words, size_t count)
{
    SCOPED(numbers, members);
    for (size_t i = 0; i < count; i++)
        EACH_BIT (bit, words[i])
            VEC_PUSH(&members, (uint32_t)(i * 64 + bit));
    ranges_format(out, members.items, members.count);
}
