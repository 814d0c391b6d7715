/* Which jobs are to be looked at, and when.
 *
 * No event visits the whole queue. Whatever changes something about a job asks for its review, and a job that waits for
 * a time sets a timer. queue.c does the reviews, over as many turns of the loop as they need.
 *
 * A pass of the scheduler must not see half of a change, so it is put off until the reviews that were due have been
 * done. It is not put off further by those that come later, unless their jobs could otherwise start by mistake. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Work that may lead to more reviews than one turn has time to ask for. It is embedded in its owner. */
struct review_source {
    /* Deals with one job. False if that was the last. */
    bool (*step)(struct controller *controller, struct review_source *source);
    void (*release)(struct review_source *source);
};

/* Puts off the next pass while a request is partly applied. Zeroed means that it is not in place. */
struct pass_bar {
    uint64_t round;
};

struct reviews *reviews_new(void);
void reviews_free(struct reviews *reviews);

void job_review_soon(struct controller *controller, struct job *job);
/* Has it reviewed at that time, or NEVER. A job has one timer. */
void job_set_timer(struct controller *controller, struct job *job, int64_t time);
/* Takes it over. */
void reviews_add_source(struct controller *controller, struct review_source *source);

/* NEVER if no timer is set. */
int64_t reviews_next_timer(const struct controller *controller);
void reviews_fire_timers(struct controller *controller);
bool reviews_are_due(const struct controller *controller);
/* Some must be due. Returns the next job, or NULL if it has only taken a step of a source. Jobs that are with the
 * scheduler or have processes come first, and the others in the order in which they were asked for. */
struct job *reviews_take(struct controller *controller);

/* Each does nothing if that is so already. */
void pass_bar_place(struct controller *controller, struct pass_bar *bar);
void pass_bar_lift(struct controller *controller, struct pass_bar *bar);
/* Call when the scheduler has news. */
void reviews_ask_for_pass(struct controller *controller);
bool reviews_keep_pass_waiting(const struct controller *controller);
void reviews_note_pass(struct controller *controller);
