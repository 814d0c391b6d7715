/* The agent's logic: it passes orders to supervisors, and keeps their reports until the controller has stored them.
 *
 * It keeps nothing that it cannot get again from the supervisors and their journals, so it can be killed at any time.
 * If a supervisor is killed, it ends what is left of that job and reports the end itself.
 *
 * A supervisor may be of an earlier release than its agent. No order is obeyed or passed on unless both have every
 * feature that it needs; otherwise the controller is told which one is lacking. Orders and reports of unknown kinds are
 * passed on as they are.
 *
 * It reaches the clock, sockets, files and processes only through `struct agent_io`, so tests drive it in one process.
 */
#pragma once

#include "lib/base/vec.h"
#include "lib/wire/channel.h"

struct agent;
/* One run of a job on this node. */
struct agent_job;

struct reports {
    Report **items; /* on the heap */
    size_t count, capacity;
};

struct agent_io {
    void *context;
    const char *node, *boot_id;
    const char *origin, *agent_id; /* as in Register; or NULL */
    void (*tell_controller)(void *context, const Message *message);
    /* A supervisor on an emulated node has a claim to make. May be NULL. */
    void (*want_probe)(void *context);

    /* These two return a connection, or NULL with errno set. It then feeds agent_job_receive() and
     * agent_job_lose_supervisor(). */
    void *(*start_supervisor)(void *context, struct agent_job *job, const Message *launch);
    void *(*find_supervisor)(void *context, struct agent_job *job);
    void (*tell_supervisor)(void *context, void *supervisor, const Message *message);
    void (*hang_up)(void *context, void *supervisor);
    /* The errno for which a supervisor that has said nothing never ran, or 0 if none is known. May be NULL. */
    int (*start_failure)(void *context);

    void (*read_journal)(void *context, const Attempt *attempt, struct reports *reports);
    void (*remove_files)(void *context, const Attempt *attempt);
    /* Kills what a dead supervisor has left. If any process is still there, it returns false and sees that
     * agent_retry() is called soon. */
    bool (*clear_session)(void *context, const Report *ready);

    /* The rest are called only for a job whose READY has an Aftercare. */
    int64_t (*steady_ms)(void *context);
    /* Says which processes have outlasted that. False if none can be found. */
    bool (*describe_survivors)(void *context, const Report *ready, struct buf *cause);
    /* Logs it, and starts UnkillableStepProgram. */
    void (*raise_alarm)(void *context, const Stuck *stuck, const Aftercare *aftercare);
    /* Has the job's private folders removed, and sees that agent_end_tidying() is called later. */
    void (*start_tidying)(void *context, const Attempt *attempt, const Aftercare *aftercare);
    /* Sees that agent_end_epilog() is called later. */
    void (*start_epilog)(void *context, const Attempt *attempt, const Aftercare *aftercare);
};

struct agent *agent_new(const struct agent_io *io);
void agent_free(struct agent *agent);

/* Takes over a run that an earlier agent started. */
void agent_adopt(struct agent *agent, uint32_t job_id, uint32_t attempt);
void agent_retry(struct agent *agent);
void agent_end_tidying(struct agent *agent, const Attempt *attempt);
/* `failure` is "" if it succeeded. */
void agent_end_epilog(struct agent *agent, const Attempt *attempt, const char *failure);

/* Call on each new connection to the controller. */
void agent_enrol(struct agent *agent, int64_t steady_us);
/* Does nothing for a message that is no order. */
void agent_obey(struct agent *agent, const Message *message);
/* For a node that will not hear from the controller again. */
void agent_stop_jobs(struct agent *agent);

const Attempt *agent_job_attempt(const struct agent_job *job);
void agent_job_receive(struct agent_job *job, const Message *message);
/* This may free the job. */
void agent_job_lose_supervisor(struct agent_job *job);
