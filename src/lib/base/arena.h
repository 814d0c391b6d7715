/* Memory that is freed all at once. Zeroed means empty. */
#pragma once

#include "lib/base/util.h"

struct arena {
    struct arena_block *blocks;
    size_t total; /* bytes handed out */
};

void arena_done(struct arena *arena);
/* The other's memory stays where it is, and the other is left empty. */
void arena_take_over(struct arena *arena, struct arena *other);

/* Zeroed memory, aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* A copy of `size` bytes with a NUL after it. */
void *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3) __attribute__((returns_nonnull));

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))
