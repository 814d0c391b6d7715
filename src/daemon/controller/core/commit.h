/* The changes that have yet to be stored.
 *
 * Changes gather in one batch while another is being committed, so any number of requests share a commit. Nothing that
 * tells of a change may leave the controller until its batch is on disk: outboxes, site programs and the completion log
 * are sealed together with the batch, and released together after it. */
#pragma once

#include "daemon/controller/core/context.h"
#include "lib/store/batch.h"

/* How long to wait before reading again, after the store has failed a read. */
enum { STORE_RETRY_S = 2 };

struct commit *commit_new(void);
void commit_free(struct commit *commit);

/* Where changes are put. */
struct batch *commit_batch(struct controller *controller);
bool commit_is_under_way(const struct controller *controller);
/* Whether so much waits for the next commit that long work should wait too, or other answers would be late. */
bool commit_is_backed_up(const struct controller *controller);
/* Batches are numbered in order. This is the number of the one where changes are put. */
uint64_t commit_batch_number(const struct controller *controller);
bool commit_has_stored(const struct controller *controller, uint64_t batch_number);
/* Starts a new batch. Returns the old one, which stays valid until commit_end(). */
const struct batch *commit_begin(struct controller *controller);
void commit_end(struct controller *controller);

/* What a caller is told whose change could not be stored. */
void commit_describe_failure(const struct error *cause, struct error *err);
/* After a commit has failed, the controller rests for a moment, so that it does not fail again at once. */
void commit_rest(struct controller *controller, const struct error *cause);
/* 0 if it does not rest. */
int64_t commit_rest_left_us(const struct controller *controller);
/* False while it rests. */
bool commit_takes_changes(const struct controller *controller, struct error *err);
