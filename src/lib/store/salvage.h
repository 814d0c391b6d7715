/* Telling a damaged record from a sound one, and getting by without it.
 *
 * A record is damaged if it cannot be unpacked, or if it contradicts its row. Its bytes are kept in the table
 * `set_aside`, where Berth never reads or deletes them. Where other rows rest on it, a stand-in takes its place. A
 * stand-in is only a guess, so nothing starts on its strength until a person has looked: a job is held, and a node is
 * drained. */
#pragma once

#include "lib/store/batch.h"

/* These two read a row that has the columns `id`, `job` and `spec`. They give NULL for a record that is damaged or
 * missing, and otherwise do as record_unpack() does. */
Job *salvage_read_job(const struct query *row, struct arena *arena);
JobSpec *salvage_read_spec(const struct query *row, struct arena *arena);

/* Keeps the bytes of the row's `column`, if there are any, and leaves it to the caller to replace or delete the row and
 * to tell of it. `key` is the row's primary key, with slashes between its parts. */
void salvage_set_aside(struct batch *batch, const struct query *row, const char *column, const char *table,
                       const char *key);
/* Sets aside and deletes an outage, whose row has the columns `node`, `start_time`, `planned` and `record`. */
void salvage_drop_outage(struct batch *batch, const struct query *row);

/* What the columns of a job's row say, which is all that is known once its record is lost. */
struct job_columns {
    uint32_t id, array_id;
    int64_t end_time;  /* or NOT_ENDED */
    uint32_t het_size; /* as another component's record has it; or 0 */
};

/* A heap record. A job that had ended has FAILED. Any other waits under an administrator's hold, as the attempt after
 * the lost one, which may have started. `spec` is NULL if that is lost too. */
Job *salvage_make_job(const struct job_columns *columns, const JobSpec *spec, uint32_t lost_attempt, int64_t now);

/* What there is to make a lost spec from. */
struct spec_traces {
    const Job *job;
    uint32_t uid;
    uint32_t array_count;     /* 0 for a single job */
    const Payload *payload;   /* or NULL */
    const Accounts *accounts; /* or NULL */
    const char *note;         /* for the job's AdminComment: how the spec was lost */
};

/* A heap record, which lacks the user's name and group, and perhaps a partition. */
JobSpec *salvage_make_spec(const struct spec_traces *traces);
/* Holds a job whose spec is such a guess, if it has yet to run. Returns whether the record has changed. */
bool salvage_hold_job(Job *job);

/* A heap record, of a node that is drained. */
NodeStatus *salvage_make_node(const char *name, int64_t now);
