/* het_fit: whether all the components of a heterogeneous job fit together.
 *
 * That is a packing problem, so it is not solved exactly. The components are placed one after another, the choosiest
 * first. One that finds no room goes to the front, and the others are placed again round it, a few times at most. Two
 * components are thus tried in both orders. Every search for such a job goes through het_try_orders(), so a job that
 * is found to fit the empty cluster does start on it. */
#pragma once

#include "lib/sched/books/books.h"
#include "lib/sched/shape/shape.h"

struct het_placer {
    /* Places the component beside those that have been, under any of its shapes. */
    bool (*place)(void *context, size_t component);
    /* Forgets all that have been placed. */
    void (*clear)(void *context);
    void *context;
};

/* On success, each component is as the latest call for it has placed it. */
bool het_try_orders(const struct het *het, const struct het_placer *placer);

/* Which of a member's demands goes with that of the whole job. A component that never relaxes does not then either. */
enum strictness het_member_strictness(const struct shape *member, enum strictness of_whole);

bool het_fits(const struct het *het, enum strictness strictness, const struct books_view *books,
              struct het_ground ground);
/* On what is free now. */
bool het_fits_free(const struct het *het, enum strictness strictness, const struct books_view *books);
