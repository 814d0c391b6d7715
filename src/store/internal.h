/* What the parts of the store share. */
#pragma once

#include <stdatomic.h>

#include "store/db.h"

/* The end_time of a job that has not ended, so that one range of the index holds everything live. */
#define NOT_ENDED INT64_MAX

/* The jobs that had not ended by ?3, each with the rest of its array. */
#define LIVE_IDS                                                                                                       \
    "SELECT id FROM jobs WHERE end_time >= ?3 UNION SELECT id FROM jobs WHERE array_id IN"                             \
    " (SELECT +array_id FROM jobs WHERE end_time >= ?3)"

enum change_kind {
    PUT_PAYLOAD,
    DROP_PAYLOAD,
    DROP_OLD_PAYLOADS,
    PUT_SPEC,
    PUT_JOB,
    PUT_ATTEMPT,
    PUT_STEP,
    PUT_NODE,
    PUT_AMENDMENT,
    DROP_AMENDMENTS,
    PUT_DOCUMENT,
    PUT_METER,
    PUT_OUTAGE,
    MOVE_TO_SPEC,
    PUT_COUNTER,
    PURGE_SPECS,
    PURGE_STEPS,
    PURGE_ATTEMPTS,
    PURGE_JOBS,
    PURGE_OUTAGES,
    PURGE_UNUSED_SPECS,
    CHANGE_KINDS
};

extern const char *const change_statements[CHANGE_KINDS];

struct store {
    char *place;
    struct db *writer, *reader, *historian;
    atomic_bool missed; /* a read has failed where the controller takes that to mean that nothing is there */
};

/* Calls `visit` for each job that the request selects, in order. The records last until it returns, and the spec is the
 * same for as long as its id is. False if the database cannot be read. */
bool history_each(struct store *store, const ListHistory *request,
                  void (*visit)(void *context, const JobInfo *info, int64_t spec_id), void *context, struct error *err);
