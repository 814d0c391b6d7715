/* Chance, the clock, and what is due. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "world.h"

struct call_later {
    struct alarm alarm;
    action *act;
    void *subject;
};

/* An alarm's key is its time, and below that the order in which it was set. */
enum { ORDER_BITS = 28 };

struct world world;
static struct heap alarms;

uint32_t roll(uint32_t count)
{
    world.seed = world.seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(world.seed >> 33) % count;
}

bool mishap(uint32_t one_in)
{
    bool happens = !world.is_calm && !roll(one_in);
    world.tally.faults += happens;
    return happens;
}

int64_t delay(uint32_t usual_ms)
{
    return roll(!world.is_calm && !roll(12) ? 300 * usual_ms : usual_ms + 1);
}

int64_t wall_ms(void)
{
    return (int64_t)1800000000 * SECOND + world.wall_offset + world.now;
}

void alarm_set(struct alarm *alarm, int64_t after_ms, action *act, void *subject)
{
    static uint64_t order;
    if (++order >> ORDER_BITS)
        broken("the cluster never comes to rest");
    alarm->act = act;
    alarm->subject = subject;
    heap_put(&alarms, &alarm->item, (uint64_t)(world.now + MAX(0, after_ms)) << ORDER_BITS | order);
}

void alarm_clear(struct alarm *alarm)
{
    heap_remove(&alarms, &alarm->item);
}

static void run_call_later(void *subject)
{
    struct call_later *call_later = subject;
    call_later->act(call_later->subject);
    free(call_later);
}

void later(int64_t after_ms, action *act, void *subject)
{
    struct call_later *call_later = xcalloc(1, sizeof(*call_later));
    call_later->act = act;
    call_later->subject = subject;
    alarm_set(&call_later->alarm, after_ms, run_call_later, call_later);
}

void run_for(int64_t ms)
{
    int64_t until = world.now + ms;
    for (struct heap_item *next; (next = heap_first(&alarms)) && (int64_t)(next->key >> ORDER_BITS) <= until;) {
        struct alarm *alarm = CONTAINER_OF(next, struct alarm, item);
        world.now = (int64_t)(next->key >> ORDER_BITS);
        heap_remove(&alarms, next);
        alarm->act(alarm->subject);
    }
    world.now = until;
}

static PRINTF(1, 0) void print(const char *format, va_list args)
{
    printf("%6" PRId64 ".%03d ", world.now / SECOND, (int)(world.now % SECOND));
    vprintf(format, args);
    puts("");
    fflush(stdout);
}

void note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (world.is_verbose)
        print(format, args);
    va_end(args);
}

void broken(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print(format, args);
    va_end(args);
    _exit(1);
}
