#include "daemon/controller/core/holds.h"

#include "daemon/controller/core/statistics.h"

/* Storing what a stint has changed may take as long again. */
enum { STINT_US = 3000, FEW_JOBS = 32, JOBS_FOR_ONE_READING = 8 };

struct holds {
    const char *cause; /* of the part that is under way; NULL between holds */
    int64_t began_us, began_cpu_us, part_began_us;
    const char *main_cause;
    int64_t main_part_us;
    int64_t has_time_until_us; /* at least */
};

struct holds *holds_new(void)
{
    return xcalloc(1, sizeof(struct holds));
}

void holds_free(struct holds *holds)
{
    free(holds);
}

static int64_t cpu_us(const struct controller *controller)
{
    return controller->io->cpu_us(controller->io->context);
}

static void end_part(struct holds *holds, int64_t now_us)
{
    if (now_us - holds->part_began_us >= holds->main_part_us) {
        holds->main_part_us = now_us - holds->part_began_us;
        holds->main_cause = holds->cause;
    }
    holds->part_began_us = now_us;
}

void hold_end(struct controller *controller)
{
    struct holds *holds = controller->holds;
    if (!holds->cause)
        return;
    int64_t now_us = steady_us(controller), held_us = now_us - holds->began_us;
    end_part(holds, now_us);
    holds->cause = NULL;
    if (!statistics_would_count_hold(controller, held_us)) /* the CPU's clock takes a system call */
        return;
    int64_t on_cpu_us = cpu_us(controller) - holds->began_cpu_us;
    statistics_count_hold(controller, holds->main_cause, held_us, MIN(held_us, on_cpu_us));
}

void hold_begin(struct controller *controller, const char *cause)
{
    hold_end(controller);
    int64_t now_us = steady_us(controller);
    *controller->holds = (struct holds){
        .cause = cause,
        .main_cause = cause,
        .began_us = now_us,
        .began_cpu_us = cpu_us(controller),
        .part_began_us = now_us,
        .has_time_until_us = now_us + STINT_US,
    };
}

void hold_turn_to(struct controller *controller, const char *cause)
{
    if (!controller->holds->cause) {
        hold_begin(controller, cause);
        return;
    }
    end_part(controller->holds, steady_us(controller));
    controller->holds->cause = cause;
}

/* Time without a CPU does not count, or a busy machine would split small changes. */
bool hold_has_time(const struct controller *controller)
{
    struct holds *holds = controller->holds;
    if (controller->io->longest_stint)
        return false;
    int64_t now_us = steady_us(controller);
    if (now_us >= holds->has_time_until_us)
        holds->has_time_until_us = now_us + STINT_US - (cpu_us(controller) - holds->began_cpu_us);
    return now_us < holds->has_time_until_us;
}

bool hold_is_few(const struct controller *controller, size_t count)
{
    return count <= (controller->io->longest_stint ? controller->io->longest_stint : FEW_JOBS);
}

bool hold_allows_more(const struct controller *controller, size_t done)
{
    bool reads_clock = done % JOBS_FOR_ONE_READING == 0 || controller->io->longest_stint;
    return hold_is_few(controller, done + 1) || !reads_clock || hold_has_time(controller);
}
