/* The Prolog and the Epilog, which run as root before and after the job on each of its nodes. The same two processes
 * make the job's namespace and clear it away, and the first opens its PAM session.
 *
 * A hook is no child of the supervisor, and outlives it if that is killed. While it runs it holds a lock on the job's
 * journal, so an Epilog that the agent then runs waits for it. */
#pragma once

#include "daemon/supervisor/job/job_namespace.h"
#include "daemon/supervisor/spawn/job_spawn.h"

enum site_hook_kind { HOOK_PROLOG, HOOK_EPILOG };

struct site_hook_terms {
    enum site_hook_kind kind;
    /* How the job ended, for the Epilog. */
    uint32_t status;
    int64_t end_time;
};

/* Whether there is any work for that process. */
bool site_hook_is_needed(const struct run *run, enum site_hook_kind kind);
/* The hook as a program that an agent can run. The result borrows from `env`. */
SiteProgram site_hook_describe(const struct run *run, const struct site_hook_terms *terms, struct env *env);

struct site_hook;

/* NULL if there is no process to run it. The spawner is given the job's namespace when the Prolog has ended, and the
 * Epilog takes it away. */
struct site_hook *site_hook_start(struct job_spawner *spawner, const struct site_hook_terms *terms, struct error *err);
/* Does nothing for NULL. */
void site_hook_free(struct site_hook *hook);

void site_hook_watch(struct site_hook *hook, struct poller *poller);
bool site_hook_has_ended(const struct site_hook *hook);
/* What went wrong, or NULL. */
const char *site_hook_failure(const struct site_hook *hook);
enum blame site_hook_blame(const struct site_hook *hook);
