/* The agent's logic: it passes orders to supervisors, and keeps their reports until the controller has stored them.
 * It reaches sockets, files and processes only through `struct agent_io`. */
#pragma once

#include "lib/base/vec.h"
#include "lib/wire/channel.h"

struct agent;

struct reports {
    Report **items; /* on the heap */
    size_t count, capacity;
};

/* One run of a job on this node. */
struct tenant {
    struct agent *agent;
    uint32_t job_id, attempt;
    uint64_t serial;  /* of its launch, if that came on the present connection */
    void *supervisor; /* the connection to it, or NULL if it has gone */
    struct reports reports;
    bool ended;
    Stuck *stuck; /* on the heap, while it has processes that cannot be killed; or NULL */
    /* These are for when its supervisor has gone. */
    int64_t first_kill_ms; /* on the steady clock; or 0 */
    bool in_epilog;
};

struct agent_io {
    void *context;
    const char *node, *boot_id;
    void (*tell_controller)(void *context, const Message *message);
    /* These two return a connection, or NULL with errno set. It then feeds tenant_receive() and tenant_lost(). */
    void *(*start_supervisor)(void *context, struct tenant *tenant, const Message *launch);
    void *(*find_supervisor)(void *context, struct tenant *tenant);
    void (*tell_supervisor)(void *context, void *supervisor, const Message *message);
    void (*hang_up)(void *context, void *supervisor);
    void (*read_journal)(void *context, const struct tenant *tenant, struct reports *reports);
    void (*remove_files)(void *context, const struct tenant *tenant);
    /* Kills what a dead supervisor has left. If any process is still there, it returns false and sees that
     * agent_retry() is called soon. */
    bool (*clear_session)(void *context, const Report *ready);
    const char *origin;
    /* The errno for which a supervisor that has said nothing never ran, or 0 if none is known. May be NULL. */
    int (*start_failure)(void *context);
    /* The rest are called only for a job whose READY has an Aftercare. */
    /* Call after clear_session() has failed. If that has gone on for too long, it calls tenant_stuck(). */
    void (*check_survivors)(void *context, struct tenant *tenant, const Report *ready);
    /* Logs it, and starts UnkillableStepProgram. */
    void (*raise_alarm)(void *context, const Stuck *stuck, const Aftercare *aftercare);
    /* Sees that agent_end_epilog() is called later. */
    void (*start_epilog)(void *context, const struct tenant *tenant, const Aftercare *aftercare);
};

struct agent *agent_new(const struct agent_io *io);
void agent_free(struct agent *agent);

/* Takes over a run that an earlier agent started. */
void agent_adopt(struct agent *agent, uint32_t job_id, uint32_t attempt);
void agent_retry(struct agent *agent);

/* Call on each new connection to the controller. */
void agent_enrol(struct agent *agent, int64_t steady_us);
/* For a node that will not hear from the controller again. */
void agent_stop_jobs(struct agent *agent);
void agent_obey(struct agent *agent, const Message *message);

/* `failure` is "" if it succeeded. */
void agent_end_epilog(struct agent *agent, const Attempt *attempt, const char *failure);

void tenant_stuck(struct tenant *tenant, const Stuck *stuck);
void tenant_receive(struct tenant *tenant, const Message *message);
void tenant_lost(struct tenant *tenant);
