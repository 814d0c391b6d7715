/* Small things that every module uses. Running out of memory ends the process: Berth's state is on disk, so a
 * restart is safer than unwinding. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h> /* MIN and MAX */

/* A time that does not come. */
#define NEVER INT64_MAX

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))
#define UNUSED __attribute__((unused))

/* A local `struct type`, zeroed at first and given to type_done() when it leaves scope. */
#define SCOPED(type, name) __attribute__((cleanup(type##_done))) struct type name = {0}
/* A local descriptor, closed when it leaves scope unless it is negative. */
#define SCOPED_FD __attribute__((cleanup(fd_close))) int

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));

/* Closes *fd if it is open, sets it to -1 and keeps errno. */
void fd_close(int *fd);

/* qsort that accepts an empty array with a NULL base. */
void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

static inline uint64_t divide_up(uint64_t amount, uint64_t unit)
{
    assert(unit > 0);
    return (amount + unit - 1) / unit;
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool strcaseeq(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}
