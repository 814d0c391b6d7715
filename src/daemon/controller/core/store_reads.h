/* Reading the store, away from the loop.
 *
 * Once it has loaded, the logic has no way to the store but this. Reads go to a thread in trips, one at a time. Those
 * of one urgency are run and finished in the order in which they were asked for. A read sees all that was committed
 * before it was asked for, and perhaps more. */
#pragma once

#include <sys/queue.h>

#include "daemon/controller/core/io.h"
#include "lib/store/store.h"

struct controller;

/* It is embedded in its owner, who sets the two functions, and keeps it until it has finished or the controller is
 * freed. */
struct store_read {
    /* On the thread. It may touch only what the loop leaves alone until `finish`. */
    void (*run)(struct store_read *read, struct store *store);
    void (*finish)(struct controller *controller, struct store_read *read);
    STAILQ_ENTRY(store_read) place;
};

/* A launch does not wait for more than one trip of the others. */
enum urgency { READ_FOR_LAUNCH, READ_IN_TURN, URGENCIES };

struct store_reads *store_reads_new(void);
/* No trip may be running. */
void store_reads_free(struct store_reads *reads);

void store_reads_add(struct controller *controller, struct store_read *read, enum urgency urgency);
/* Hands the next trip to controller_io.read, unless one is under way. */
void store_reads_start_trip(struct controller *controller);
/* For whoever was handed it. */
void read_trip_run(const struct read_trip *trip, struct store *store);
void store_reads_finish_trip(struct controller *controller);
