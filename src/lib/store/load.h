/* Reading all that a controller keeps in memory, when it starts.
 *
 * A damaged record does not stop the cluster: it is set aside, the visitor is told, and a stand-in takes its place
 * where something must (see salvage.h). Only the accounts and the machines' keys have no stand-in, since to start
 * without them would change who may do what. */
#pragma once

#include "lib/store/store.h"

/* Each record is on the heap, and the callee takes it over. They come in the order of these fields. */
struct store_visitor {
    void *context;
    void (*amendment)(void *context, bool of_partition, Amendment *amendment);
    void (*node)(void *context, NodeStatus *status);
    /* Accounts, Reservations, Network and Recovery: those of them that are stored. And each Crontab. */
    void (*document)(void *context, void *record);
    void (*meter)(void *context, Meter *meter);
    void (*open_outage)(void *context, Outage *outage);
    /* In order of id. `spec` is NULL if the previous job had the same one. */
    void (*job)(void *context, Job *job, int64_t spec_id, JobSpec *spec);
    void (*step)(void *context, Step *step);                  /* those that are running */
    void (*payload)(void *context, uint32_t id, size_t size); /* each that is stored, also of a job that is long over */

    /* These two may be called at any point. */

    /* For a heap spec that takes the place of a lost one: sets its user, gid and group from its uid, and its partition
     * if it has none. */
    void (*complete_spec)(void *context, JobSpec *spec);
    /* A sentence for the administrator, about something that was damaged. */
    void (*notice)(void *context, const char *text);
};

/* The highest ids that have been given out. */
struct store_counters {
    uint32_t last_job_id;
    int64_t last_spec_id;
};

/* Of the jobs, reads those that had not ended by `since`, each with the rest of its array. It commits its repairs
 * itself, so the store must lead, and no other commit may be under way. */
bool store_load(struct store *store, int64_t since, int64_t now, const struct store_visitor *visitor,
                struct store_counters *counters, struct error *err);
