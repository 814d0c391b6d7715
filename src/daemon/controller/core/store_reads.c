#include "daemon/controller/core/store_reads.h"

#include "daemon/controller/core/context.h"

enum { READS_IN_A_TRIP = 32 };

struct read_trip {
    struct store_read *reads[READS_IN_A_TRIP];
    size_t count; /* 0 unless it is under way */
};

struct store_reads {
    STAILQ_HEAD(, store_read) waiting[URGENCIES];
    struct read_trip trip;
    enum urgency last_urgency;
};

struct store_reads *store_reads_new(void)
{
    struct store_reads *reads = xcalloc(1, sizeof(*reads));
    for (size_t urgency = 0; urgency < URGENCIES; urgency++)
        STAILQ_INIT(&reads->waiting[urgency]);
    return reads;
}

void store_reads_free(struct store_reads *reads)
{
    free(reads);
}

void store_reads_add(struct controller *controller, struct store_read *read, enum urgency urgency)
{
    STAILQ_INSERT_TAIL(&controller->store_reads->waiting[urgency], read, place);
}

/* If both kinds wait, they take turns. */
static enum urgency choose_urgency(const struct store_reads *reads)
{
    if (STAILQ_EMPTY(&reads->waiting[READ_IN_TURN]))
        return READ_FOR_LAUNCH;
    if (STAILQ_EMPTY(&reads->waiting[READ_FOR_LAUNCH]))
        return READ_IN_TURN;
    return reads->last_urgency == READ_FOR_LAUNCH ? READ_IN_TURN : READ_FOR_LAUNCH;
}

void store_reads_start_trip(struct controller *controller)
{
    struct store_reads *reads = controller->store_reads;
    struct read_trip *trip = &reads->trip;
    if (trip->count)
        return;
    enum urgency urgency = choose_urgency(reads);
    while (trip->count < READS_IN_A_TRIP && !STAILQ_EMPTY(&reads->waiting[urgency])) {
        trip->reads[trip->count++] = STAILQ_FIRST(&reads->waiting[urgency]);
        STAILQ_REMOVE_HEAD(&reads->waiting[urgency], place);
    }
    if (!trip->count)
        return;
    reads->last_urgency = urgency;
    controller->io->read(controller->io->context, trip);
}

void read_trip_run(const struct read_trip *trip, struct store *store)
{
    for (size_t i = 0; i < trip->count; i++)
        trip->reads[i]->run(trip->reads[i], store);
}

void store_reads_finish_trip(struct controller *controller)
{
    struct read_trip *trip = &controller->store_reads->trip;
    assert(trip->count);
    for (size_t i = 0; i < trip->count; i++)
        trip->reads[i]->finish(controller, trip->reads[i]);
    trip->count = 0;
}
