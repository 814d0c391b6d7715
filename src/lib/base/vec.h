/* Growable arrays. A zeroed vector is empty; pushing may move its items. */
#pragma once

#include "lib/base/util.h"

#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

#define VEC_PUSH(vec, ...)                                                                                             \
    do {                                                                                                               \
        if ((vec)->count == (vec)->capacity) {                                                                         \
            (vec)->capacity = (vec)->capacity ? 2 * (vec)->capacity : 4;                                               \
            (vec)->items = xrealloc((vec)->items, (vec)->capacity * sizeof(__typeof__(*(vec)->items)));                \
        }                                                                                                              \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                                    \
        (vec)->count++;                                                                                                \
    } while (0)

/* `item` points at each element in turn. The vector must not change meanwhile. */
#define VEC_EACH(item, vec)                                                                                            \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/* Removes one element by moving the last into its place. */
#define VEC_SWAP_OUT(vec, index) ((vec)->items[index] = (vec)->items[(vec)->count - 1], (vec)->count--)

/* Removes the first element equal to `value`, if any, without keeping the order. */
#define VEC_DROP(vec, value)                                                                                           \
    do {                                                                                                               \
        for (size_t at_ = 0; at_ < (vec)->count; at_++)                                                                \
            if ((vec)->items[at_] == (value)) {                                                                        \
                VEC_SWAP_OUT(vec, at_);                                                                                \
                break;                                                                                                 \
            }                                                                                                          \
    } while (0)

/* Gives back the room that is not used. */
#define VEC_TRIM(vec)                                                                                                  \
    ((vec)->items = xrealloc((vec)->items, ((vec)->capacity = (vec)->count) * sizeof(__typeof__(*(vec)->items))))

#define VEC_SORT(vec, compare) sort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* Borrowed strings. */
struct words {
    const char **items;
    size_t count, capacity;
};

struct numbers {
    uint32_t *items;
    size_t count, capacity;
};

static inline void words_done(struct words *words)
{
    VEC_FREE(words);
}

static inline void numbers_done(struct numbers *numbers)
{
    VEC_FREE(numbers);
}

static inline int compare_u32(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* They must be in order. */
static inline size_t numbers_count_below(const struct numbers *numbers, uint32_t number)
{
    size_t low = 0;
    for (size_t high = numbers->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (numbers->items[middle] < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline bool numbers_has(const struct numbers *numbers, uint32_t number)
{
    size_t at = numbers_count_below(numbers, number);
    return at < numbers->count && numbers->items[at] == number;
}

static inline void numbers_sort_unique(struct numbers *numbers)
{
    size_t kept = 0;
    VEC_SORT(numbers, compare_u32);
    VEC_EACH (number, numbers)
        if (!kept || numbers->items[kept - 1] != *number)
            numbers->items[kept++] = *number;
    numbers->count = kept;
}
