#include "daemon/supervisor/supervisor.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/supervisor/callers.h"
#include "lib/base/dates.h"

/* For an srun to read the last of the output, once the job has ended. */
enum { LINGER_MS = 30000 };

struct supervisor {
    struct phase_machine *phase;
    struct services services;
    struct sstat *sstat;
    struct sbcast *sbcast;
    struct x11 *x11;
    struct steps *steps;
    struct job *job;
    struct callers *callers;

    struct buf notice; /* for the job's owner, until there is somewhere to print it */
    struct buf step_excess;
    struct poller poller;
    int signals;
    bool has_ended_child;
    int64_t linger_until_ms;
};

void supervisor_list_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGCHLD);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, MEMORY_POOL_SIGNAL);
}

static void make_services(struct supervisor *s, const struct run *run)
{
    struct services *services = &s->services;
    services->run = run;
    services->phase = s->phase = phase_machine_new();
    services->journal = journal_new(run);
    services->confine = confine_new(run);
    services->tree = proc_tree_new(run, services->confine);
    services->unkillable = unkillable_new(run, services->journal);
    services->spawner = job_spawner_new(run, services->confine);
    services->claims = gpu_claims_new(run, services->confine, services->journal);
    services->memory = memory_watch_new(run, services->confine, services->tree);
    services->sampler = sampler_new(run, services->tree, services->memory);
    services->notice = &s->notice;
    services->step_excess = &s->step_excess;
}

static void reap_children(struct supervisor *supervisor)
{
    struct ended_child child;
    while (proc_tree_reap(supervisor->services.tree, &child)) {
        sbcast_note_reaped(supervisor->sbcast, child.pid);
        job_reap(supervisor->job, &child);
    }
}

static void advance(struct supervisor *supervisor)
{
    callers_advance(supervisor->callers);
    if (supervisor->has_ended_child)
        reap_children(supervisor);
    supervisor->has_ended_child = false;
    gpu_claims_advance(supervisor->services.claims);
    job_advance(supervisor->job);
    if (phase_is_stopping(supervisor->phase) && !steps_count(supervisor->steps))
        x11_close_display(supervisor->x11);
    sstat_advance(supervisor->sstat);
    journal_advance(supervisor->services.journal);
    if (phase_now(supervisor->phase) == PHASE_DONE && supervisor->linger_until_ms == NEVER)
        supervisor->linger_until_ms = clock_steady_ms() + LINGER_MS;
}

struct supervisor *supervisor_new(const struct run *run, int listener, int signals, struct channel *agent)
{
    struct supervisor *s = xcalloc(1, sizeof(*s));
    s->signals = signals;
    s->linger_until_ms = NEVER;
    make_services(s, run);
    s->sstat = sstat_new(s->phase, s->services.tree, s->services.claims);
    s->sbcast = sbcast_new(run, s->phase, s->services.confine, s->services.spawner);
    s->x11 = x11_new(run, s->phase, s->services.confine, s->services.spawner);
    s->steps = steps_new(&s->services);
    s->job = job_new(&s->services, s->phase, s->steps);
    struct caller_services for_callers = {
        .run = run,
        .phase = s->phase,
        .journal = s->services.journal,
        .confine = s->services.confine,
        .spawner = s->services.spawner,
        .unkillable = s->services.unkillable,
        .tree = s->services.tree,
        .claims = s->services.claims,
        .sstat = s->sstat,
        .sbcast = s->sbcast,
        .x11 = s->x11,
        .steps = s->steps,
        .job = s->job,
    };
    s->callers = callers_new(&for_callers, listener, agent);
    job_begin(s->job);
    advance(s);
    return s;
}

void supervisor_free(struct supervisor *s)
{
    callers_free(s->callers);
    job_free(s->job);
    steps_free(s->steps);
    x11_free(s->x11);
    sbcast_free(s->sbcast);
    sstat_free(s->sstat);
    sampler_free(s->services.sampler);
    memory_watch_free(s->services.memory);
    gpu_claims_free(s->services.claims);
    job_spawner_free(s->services.spawner);
    unkillable_free(s->services.unkillable);
    proc_tree_free(s->services.tree);
    confine_free(s->services.confine);
    journal_free(s->services.journal);
    phase_machine_free(s->phase);
    buf_done(&s->notice);
    buf_done(&s->step_excess);
    poller_done(&s->poller);
    free(s);
}

static void on_signal(void *context, UNUSED short events)
{
    struct supervisor *supervisor = context;
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGCHLD)
        supervisor->has_ended_child = true;
    else if (info.ssi_signo == MEMORY_POOL_SIGNAL)
        memory_watch_give_back(supervisor->services.memory);
    else
        job_evict(supervisor->job);
}

void supervisor_turn(struct supervisor *supervisor)
{
    struct poller *poller = &supervisor->poller;
    poller_add(poller, supervisor->signals, POLLIN, on_signal, supervisor);
    gpu_claims_watch(supervisor->services.claims, poller);
    job_watch(supervisor->job, poller);
    journal_watch(supervisor->services.journal, poller);
    x11_watch(supervisor->x11, poller);
    callers_watch(supervisor->callers, poller);
    poller_wake_at(poller, supervisor->linger_until_ms);
    proc_tree_end_turn(supervisor->services.tree);
    poller_wait(poller);
    advance(supervisor);
}

bool supervisor_is_done(const struct supervisor *supervisor)
{
    if (phase_now(supervisor->phase) != PHASE_DONE)
        return false;
    return !callers_have_backlog(supervisor->callers) || clock_steady_ms() >= supervisor->linger_until_ms;
}

void supervisor_dismiss_owner(struct supervisor *supervisor)
{
    callers_dismiss_owner(supervisor->callers);
}
