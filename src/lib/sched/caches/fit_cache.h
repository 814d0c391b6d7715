/* fit_cache: whether a class of shapes fits what is free, with bookings, reservations and limits left out of account.
 *
 * On a full cluster that is all that most jobs need to be asked, and the answer seldom changes from pass to pass.
 *
 * Assumes: what does not fit still does not with more memory or more of a GPU, or with less free; and what fits still
 * does with less of those. A job's time makes no difference. Nor does its owner, unless nodes are kept for one user; a
 * class that fits is then asked again for each lane. Emptied by: fit_cache_note_gain(), wholly; and
 * fit_cache_note_start(), of the answers that were yes. */
#pragma once

#include "lib/sched/books/books.h"
#include "lib/sched/shape/shape.h"

struct fit_cache;

struct fit_cache *fit_cache_new(const struct books_view *books);
void fit_cache_free(struct fit_cache *cache);

/* More may be free than before: a job has ended or lent its CPUs, or a node has changed. */
void fit_cache_note_gain(struct fit_cache *cache);
void fit_cache_note_start(struct fit_cache *cache);

/* books_fit_free() and books_fit_free_for(), remembered. */
bool fit_cache_class_fits(struct fit_cache *cache, const struct shape *shape, enum strictness strictness);
bool fit_cache_fits(struct fit_cache *cache, const struct shape *shape, enum strictness strictness);
/* Whether the answer is known to be no, without a search. */
bool fit_cache_rules_out(const struct fit_cache *cache, const struct shape *shape, enum strictness strictness);
/* The caller has found by a search of its own that the answer is no. */
void fit_cache_note_misfit(struct fit_cache *cache, const struct shape *shape, enum strictness strictness);
