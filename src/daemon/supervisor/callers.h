/* Who may call a supervisor, and what each may ask. docs/messages.md has the table.
 *
 * The kernel says who a caller is. Only the job's owner and the daemons' own user are let in. Messages are taken in
 * order, and those behind a request that must wait stay unread. A message of an unknown kind is ignored, and one that
 * needs a feature which this release lacks is refused whole.
 *
 * The supervisor is root, and outside its job's limits, so the owner's connections and the memory that they hold are
 * limited here. */
#pragma once

#include "daemon/supervisor/extern/sbcast.h"
#include "daemon/supervisor/extern/x11.h"
#include "daemon/supervisor/job/job.h"
#include "daemon/supervisor/monitor/sstat.h"

/* The modules that serve requests. All are borrowed. */
struct caller_services {
    const struct run *run;
    const struct phase_machine *phase;
    struct journal *journal;
    struct confine *confine;
    const struct job_spawner *spawner;
    struct unkillable *unkillable;
    struct proc_tree *tree;
    struct gpu_claims *claims;
    struct sstat *sstat;
    struct sbcast *sbcast;
    struct x11 *x11;
    struct steps *steps;
    struct job *job;
};

struct callers;

/* The listener is borrowed. It takes over the connection that brought the launch, which is the first agent's. */
struct callers *callers_new(const struct caller_services *services, int listener, struct channel *agent);
void callers_free(struct callers *callers);

/* Add these last, since a caller is freed in its own callback. */
void callers_watch(struct callers *callers, struct poller *poller);
/* Takes the messages that no longer have to wait. */
void callers_advance(struct callers *callers);
/* Whether any has yet to read what it was sent. */
bool callers_have_backlog(const struct callers *callers);
/* Says no more to the caller that has released the job. */
void callers_dismiss_owner(struct callers *callers);
