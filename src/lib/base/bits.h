/* Sets of small numbers, as arrays of 64-bit words. */
#pragma once

#include "lib/base/util.h"

#define BIT(number) (UINT64_C(1) << (number))

/* `bit` is each member of a one-word set in turn, from the lowest. */
#define EACH_BIT(bit, word)                                                                                            \
    for (uint64_t bit##_left = (word), bit; bit##_left && (bit = lowest_bit(bit##_left), true);                        \
         bit##_left &= bit##_left - 1)

/* The word must not be 0. */
static inline uint32_t lowest_bit(uint64_t word)
{
    return (uint32_t)__builtin_ctzll(word);
}

/* Written out, since the compiler calls a library function unless it may assume the instruction. */
static inline uint32_t count_bits(uint64_t word)
{
    word -= word >> 1 & 0x5555555555555555U;
    word = (word & 0x3333333333333333U) + (word >> 2 & 0x3333333333333333U);
    return (uint32_t)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

/* The numbers below `count`, which is at most 64. */
static inline uint64_t first_bits(size_t count)
{
    return count < 64 ? BIT(count) - 1 : UINT64_MAX;
}

static inline bool bits_has(const uint64_t *words, size_t number)
{
    return words[number / 64] >> number % 64 & 1;
}

static inline void bits_add(uint64_t *words, size_t number)
{
    words[number / 64] |= BIT(number % 64);
}

static inline void bits_drop(uint64_t *words, size_t number)
{
    words[number / 64] &= ~BIT(number % 64);
}

/* How many members two sets of `count` words share. */
static inline uint32_t bits_in_common(const uint64_t *a, const uint64_t *b, size_t count)
{
    uint32_t common = 0;
    for (size_t i = 0; i < count; i++)
        common += a[i] & b[i] ? count_bits(a[i] & b[i]) : 0;
    return common;
}

static inline uint32_t bits_count(const uint64_t *words, size_t count)
{
    return bits_in_common(words, words, count);
}
