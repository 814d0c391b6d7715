#include "lib/base/arena.h"

#include <sys/mman.h>

#include "lib/base/buf.h"

enum { FIRST_BLOCK = 1024, LARGEST_BLOCK = 256 * 1024, HUGE_PAGE = 2 << 20 };

struct arena_block {
    struct arena_block *next;
    size_t used, capacity;
    _Alignas(max_align_t) char data[];
};

void arena_done(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->total = 0;
}

void arena_take_over(struct arena *arena, struct arena *other)
{
    struct arena_block **last = &other->blocks;
    while (*last)
        last = &(*last)->next;
    *last = arena->blocks;
    *arena = (struct arena){.blocks = other->blocks, .total = arena->total + other->total};
    *other = (struct arena){0};
}

/* Faults on small pages would be a third of the time that a long listing takes. */
static struct arena_block *block_new(size_t least, size_t total)
{
    bool is_huge = total >= HUGE_PAGE && least < HUGE_PAGE / 2;
    struct arena_block *block = is_huge ? aligned_alloc(HUGE_PAGE, HUGE_PAGE) : NULL;
    size_t capacity = block ? HUGE_PAGE - sizeof(*block) : MAX(least, MIN(total + FIRST_BLOCK, LARGEST_BLOCK));
    if (block)
        madvise(block, HUGE_PAGE, MADV_HUGEPAGE);
    else
        block = xrealloc(NULL, sizeof(*block) + capacity);
    *block = (struct arena_block){.capacity = capacity};
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = divide_up(size, _Alignof(max_align_t)) * _Alignof(max_align_t);
    struct arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < size) {
        block = block_new(size, arena->total);
        block->next = arena->blocks;
        arena->blocks = block;
    }
    void *memory = block->data + block->used;
    block->used += size;
    arena->total += size;
    return memset(memory, 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return arena_copy(arena, text.data, text.size);
}
