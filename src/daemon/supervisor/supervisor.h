/* The supervisor: the parent of everything that one job runs on one node. It outlives the daemons, enforces the time
 * limit, and keeps what happened in a journal until the controller has stored it. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "lib/base/dates.h"
#include "lib/base/env.h"
#include "lib/base/map.h"
#include "lib/cgroup/cgroup.h"
#include "lib/launch/binding.h"
#include "lib/launch/pattern.h"
#include "lib/launch/visibility.h"
#include "lib/wire/channel.h"

/* The agent, an srun or an salloc. */
struct caller {
    struct channel channel;
    uid_t uid;
    StepLaunch *launch; /* on the heap; what an srun wants to start */
    size_t launch_size;
    struct step *step;   /* while it runs */
    bool served;         /* the launch has been started or refused */
    struct step *joined; /* by an sattach */
    bool awaits_taking;  /* of its input */
    bool is_handed_over; /* to a child */
};

struct task {
    uint32_t rank;
    pid_t pid; /* also its process group; stays set after it has ended */
    bool running;
    pid_t epilog_pid; /* while its TaskEpilog runs */
    int in, out, err; /* the supervisor's ends, or -1 */
    size_t input_sent;
    int pmi_fd;
    struct buf pmi_lines;
    bool at_barrier, has_finalized;
};

struct pmi {
    struct arena arena;
    struct map values;
    struct buf fresh;            /* keys and values that the other nodes have yet to be told */
    size_t waiting, nodes_heard; /* at the barrier */
};

struct pmix {
    int listener; /* until there is a server; or -1 */
    uint32_t port;
    struct channel server;
};

/* When SIGKILL is sent, on the steady clock. */
struct kill_timer {
    int64_t first_ms, next_ms;
    bool is_stuck; /* the processes have outlasted UnkillableStepTimeout */
};

#define KILL_TIMER_OFF ((struct kill_timer){.first_ms = NEVER, .next_ms = NEVER})

/* The processes of the script, or of one step. */
struct crew {
    struct arena arena;
    struct cgroup group;
    Usage usage;
    size_t task_count; /* on this node; 0 for the script */
    uint64_t oom_kills;
    bool went_over; /* and was killed for it, under OverMemoryKill */
    bool claims;    /* its GPUs with the probe; the script's claim is the whole job's */
};

struct step {
    Step *record;      /* on the heap */
    size_t node_index; /* this node's index in record->shares */
    struct caller *caller;
    struct binding binding;
    struct task *tasks;
    size_t task_count, running;
    bool started, has_terminal;
    JobState stopped;     /* why, or PENDING */
    StopCause stop_cause; /* if its srun has ended tasks here */
    uint32_t status;
    TaskFailure first_failure; /* if it has a time */
    struct crew crew;
    struct numbers members; /* sorted: the processes that it was seen to have, and that may not have been reaped */
    struct buf input;       /* what srun last sent, until every task has it */
    int64_t limit_at_ms;    /* on the steady clock */
    struct kill_timer kill_timer;
    uint64_t held_signals; /* bit N - 1 is signal N */
    VEC(struct caller *) watchers;
    struct buf recent[2]; /* frames of output, the older first, for an sattach that comes later */
    struct pmi pmi;
    struct pmix pmix;
    bool uses_mpi;
};

struct user {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
    const struct passwd *entry; /* NULL without root, or if the node knows no such user */
    bool may_be_unknown;        /* the sources that answered do not know them, and another did not answer */
};

struct journal {
    int fd;
    struct buf frames; /* every report so far */
    bool complete;     /* the file has them all */
};

struct probe_line {
    struct channel channel;
    struct numbers unended; /* steps whose claims could not be ended */
    uint32_t serial;        /* of the last question */
    int64_t retry_at_ms;    /* NEVER unless the line has been lost */
};

/* The Prolog or the Epilog. */
struct hook {
    bool is_running;
    int fd; /* says how it went */
    int64_t began_at_ms;
};

/* Times are on the steady clock. */
struct suspension {
    int64_t began_at_ms;
    bool is_frozen; /* by its cgroup */
    /* Where there is no freezer. */
    int64_t check_at_ms;
    uint64_t seen_us, stolen_us; /* CPU time: that of its processes at the last check, and the sum of its rises */
};

struct pool_seat {
    struct cgroup group; /* of all the jobs that named no memory; empty where there is no memory cgroup */
    const char *file;    /* this job's, in the node's accounts; or NULL */
    uint64_t used_mb;    /* as that file has it */
};

struct supervisor {
    struct arena arena;
    const char *state, *dir, *boot_id, *programs;
    const Launch *launch;
    const Job *job;
    const JobSpec *spec;
    const Site *site;
    const NodeAlloc *node_alloc;
    const char *node;
    struct user user;
    struct journal journal;
    struct cgroup group, guests; /* the second is made when it is first needed */
    const char *group_name;
    int port_claim;
    struct probe_line probe;

    int listener, signals;
    VEC(struct caller *) callers;
    struct caller *agent, *owner;
    VEC(struct step *) steps;
    struct map ended_steps; /* a set of ids */
    uint32_t next_step;     /* above the id of every numbered step that it has been told of */

    pid_t script_pid;   /* 0 unless the batch script is running */
    bool script_waits;  /* everything is ready for it but the job's other nodes */
    int script_trouble; /* a pipe from its process, which says why it could not start */
    pid_t script_epilog_pid;
    uint32_t status;
    struct crew script;
    const char *failure;
    const char *node_fault;  /* why the node, and not the job, kept it from starting */
    bool lacks_user;         /* as in a Report */
    struct buf notice;       /* for the owner, until there is somewhere to print it */
    const ClaimAnswer *gpus; /* what they did, once the job has let them go */
    bool gpu_fault;

    struct hook hook;
    bool preparing;        /* the Prolog has yet to end */
    bool owes_epilog;      /* the job has got as far as its Prolog, and the Epilog has not begun */
    int64_t epilog_due_ms; /* on the steady clock; NEVER unless the Epilog waits for the controller */
    const char *prolog_failure, *epilog_failure;

    Control control;
    JobState outcome;   /* PENDING until the job begins to stop */
    int64_t stopped_ms; /* when it began to stop, by job_clock_ms() */
    struct kill_timer kill_timer;
    Stuck *stuck; /* on the heap, while SIGKILL fails to end the job or one of its steps; or NULL */
    bool warned, ended, forgotten;
    int64_t owner_due_ms, sample_at_ms;      /* on the steady clock */
    int64_t sample_pause_ms, sample_rest_ms; /* between samples: as planned, and the least that their cost allows */
    struct suspension suspension;
    struct pool_seat pool;
    pid_t oom_victim;            /* the last process that was killed from here for want of memory */
    struct numbers receivers;    /* the processes that take files from sbcast */
    struct words unoffered;      /* the files of GPUs that no job may open */
    bool knows_all_gpus;         /* and so every GPU but the job's own is closed to it */
    struct words absent_devices; /* files that the job is to be denied when they appear */
    int64_t devices_at_ms;
    int64_t booted_ms; /* by the controller's clock when the job began, so that setting a clock does not move its end */
};

/* ---- loop.c ---- */

/* Takes the launch from the first trusted caller, and returns when the job's end is safe. */
void supervise(struct supervisor *supervisor);

/* ---- trial.c ---- */

/* In place of a job. It tells the agent if it passes. */
void trial_make(struct supervisor *supervisor, const Trial *trial);

/* ---- callers.c ---- */

/* NULL if it is turned away. */
struct caller *caller_accept(struct supervisor *supervisor);
/* For what poll() says of it. This may free it. */
void caller_serve(struct supervisor *supervisor, struct caller *caller, short events);
void caller_take_messages(struct supervisor *supervisor, struct caller *caller);

/* ---- job.c ---- */

/* The time by the controller's clock, as that stood when the job began. */
int64_t job_clock_ms(const struct supervisor *supervisor);
void job_begin(struct supervisor *supervisor);
/* `failure` is NULL unless the Prolog failed. */
void job_prepared(struct supervisor *supervisor, const char *failure);
void job_control(struct supervisor *supervisor, const Control *control);
void job_signal(struct supervisor *supervisor, const Signal *signal);
/* Ends a job that has not started, so that it goes back to the queue. */
void job_blame_node(struct supervisor *supervisor, const char *fault);
/* The first outcome counts. */
void job_stop(struct supervisor *supervisor, JobState outcome);
/* So that the controller knows how the job went before the node has done with it. */
void job_report_stopping(struct supervisor *supervisor);
/* Acts on deadlines and on children that have ended. Returns the milliseconds until the next deadline, or NEVER. */
int64_t job_advance(struct supervisor *supervisor);
/* "*** JOB 12 ON node CANCELLED AT ... ***", with a line end. */
void format_cancellation(struct buf *out, const struct supervisor *supervisor, const struct step *step, JobState cause);
void job_list_processes(const struct supervisor *supervisor, struct numbers *pids);
/* Of the processes that a signal is for, leaves those that must be sent it so that each gets it once. */
void job_choose_signalled(const struct supervisor *supervisor, int number, struct numbers *pids);
bool supervisor_has_children(void);

/* ---- journal.c ---- */

/* Starts the journal with READY, which the agent is not yet sent. */
bool journal_begin(struct supervisor *supervisor, Report *ready, struct error *err);
/* To the agent, if one is there. */
void journal_send(struct supervisor *supervisor, Report *report);
/* Writes the report down, and sends it. That works even when the file cannot be written. */
void journal_report(struct supervisor *supervisor, Report *report);
/* True once the journal would survive a power cut. */
bool journal_flush(struct supervisor *supervisor);

/* ---- script.c ---- */

/* False if the node cannot do it. */
bool script_start(struct supervisor *supervisor, struct error *err);
bool script_dir_allows_programs(const struct supervisor *supervisor);
void script_ended(struct supervisor *supervisor, uint32_t status, const struct rusage *usage);
/* Call once its TaskEpilog has ended too. */
void script_finish(struct supervisor *supervisor);
/* Appends to the script's standard error. */
void script_note(struct supervisor *supervisor, const struct buf *note);

/* ---- steps.c ---- */

void step_allow(struct supervisor *supervisor, const Step *record);
/* NULL unless it is running. */
struct step *step_find_started(const struct supervisor *supervisor, uint32_t id);
/* Starts each step that both the controller and an srun have asked for. */
void steps_match(struct supervisor *supervisor);
void step_list_processes(const struct step *step, struct numbers *pids);
/* The same, given all the processes below the supervisor, which are slow to find. */
void step_pick_processes(const struct step *step, const struct numbers *everything, struct numbers *pids);
/* Remembers them, so that their CPU time goes to the step even if they are orphaned. */
void step_note_members(struct step *step, const struct numbers *pids);
/* While the job is suspended, any but SIGKILL is held back until steps_resume(). */
void step_signal(struct supervisor *supervisor, struct step *step, int number);
void step_kill(struct supervisor *supervisor, struct step *step, JobState cause);
void step_tell_cancellation(const struct supervisor *supervisor, struct step *step, JobState cause);
void step_take_stop_cause(const struct supervisor *supervisor, struct step *step, StopCause cause);
/* False if it was neither a task nor a TaskEpilog. */
bool steps_reap(struct supervisor *supervisor, pid_t pid, uint32_t status, const struct rusage *usage);
/* After the Prolog or a suspension, which lasted so long: moves their time limits, and starts those that wait. */
void steps_resume(struct supervisor *supervisor, int64_t paused_ms);
/* Acts on deadlines and ends the steps that are over. Returns the next deadline. */
int64_t steps_advance(struct supervisor *supervisor);

/* ---- suspend.c ---- */

/* A job that has begun to stop is not. */
bool job_is_suspended(const struct supervisor *supervisor);
void suspension_begin(struct supervisor *supervisor);
/* Processes that were stopped, and not frozen, still need SIGCONT. Does nothing if the job was not suspended. */
void suspension_end(struct supervisor *supervisor);
/* Returns the next deadline. */
int64_t suspension_advance(struct supervisor *supervisor);
/* SIGKILL, for a process that may be frozen. */
void job_kill_process(const struct supervisor *supervisor, pid_t pid);

/* ---- stuck.c: a NULL step stands for the job ---- */

/* The earliest time counts. */
void kill_timer_start(struct kill_timer *timer, int64_t at_ms);
/* Whether SIGKILL should be sent now. If so, it sets the next time. */
bool kill_timer_is_due(struct kill_timer *timer, int64_t now_ms);
uint32_t stuck_timeout_s(const struct supervisor *supervisor);
/* For processes that have just been sent SIGKILL. True the one time that they are given up on. */
bool stuck_check(struct supervisor *supervisor, struct step *step, const struct numbers *pids, int64_t now_ms);
/* Tells the step's srun to wait no longer. */
void stuck_release_srun(const struct supervisor *supervisor, struct step *step);
/* Call when the processes that a timer was for have gone. */
void stuck_clear(struct supervisor *supervisor, struct step *step);
/* Tells the agent, if there is one and anything is stuck. */
void stuck_tell_agent(struct supervisor *supervisor);

/* ---- fence.c ---- */

/* Names the job's cgroups, so that they can be recorded before they are made. */
void fence_plan(struct supervisor *supervisor);
/* Where the agent has found that groups can be made. */
struct cgroup fence_base(const CgroupBases *cgroup_bases);
bool fence_job(struct supervisor *supervisor, struct error *err);
/* Returns the next deadline. */
int64_t fence_advance(struct supervisor *supervisor);
bool fence_script(struct supervisor *supervisor, struct error *err);
bool fence_step(const struct supervisor *supervisor, struct step *step, struct error *err);
bool fence_guests(struct supervisor *supervisor, struct error *err);
/* False while processes are in the way. Those are killed. */
bool fence_remove(const struct cgroup *group);
/* Binds this process to some of the share's CPUs, or to all if `bits` is NULL. */
void fence_bind(const struct supervisor *supervisor, const uint64_t *bits);
/* For a process that has been given these of the share's GPUs. */
struct visibility fence_view(const struct supervisor *supervisor, uint64_t gpus);
/* The step's own limit, or the job's for NULL; 0 if there is none. */
uint64_t fence_memory_mb(const struct supervisor *supervisor, const struct step *step);

/* ---- unoffered.c ---- */

/* Appends the files of the machine's GPUs that the config does not offer. False if there may be more, because one that
 * it does offer cannot be told from the rest. */
bool unoffered_list_files(const Launch *launch, struct arena *arena, struct words *files);

/* ---- claims.c: a NULL step stands for the job ---- */

/* Returns once any clocks are set. Appends what the owner should be told. */
void claim_begin(struct supervisor *supervisor, struct step *step, struct buf *notice);
/* Adds the GPUs' figures to `usage`. `last` also ends the claim. NULL if there is no claim or no answer. */
const ClaimAnswer *claim_read(struct supervisor *supervisor, struct step *step, bool last, Usage *usage,
                              struct arena *arena);
void claims_listen(struct supervisor *supervisor);
/* Returns the next deadline. */
int64_t claims_advance(struct supervisor *supervisor);

/* ---- meter.c: a NULL step stands for the script ---- */

/* Call when the job or a step starts. Samples then come often at first, so that a short one is measured too. */
void meter_begin(struct supervisor *supervisor);
/* Returns the next deadline. */
int64_t meter_advance(struct supervisor *supervisor);
/* Call before processes are ended, so that their memory is seen and it is known whose they were. */
void meter_sample(struct supervisor *supervisor);
/* Whose a child is that has ended and has not been reaped. */
struct crew *meter_find_crew(struct supervisor *supervisor, pid_t pid);
/* For a process that has been reaped: the script or a task; and one whose parent had ended first. */
void meter_count_task(struct crew *crew, const struct rusage *process);
void meter_count_orphan(struct crew *crew, const struct rusage *process);
/* Whatever is in no step is the script's. */
void meter_list_processes(const struct supervisor *supervisor, const struct step *step, struct numbers *pids);
void meter_answer(struct supervisor *supervisor, struct caller *caller);

/* ---- memory.c: a NULL step stands for the script ---- */

/* Whether the limits must be kept by looking at the processes each second. */
bool memory_is_polled(const struct supervisor *supervisor);
/* Acts on whatever is over its limit. Call after each sample. */
void memory_enforce(struct supervisor *supervisor);
/* For POOL_SIGNAL: kills the job's largest process, if the job is past its share. */
void memory_give_back(struct supervisor *supervisor);
/* Whether one of the processes has been killed for want of memory. */
bool memory_has_run_out(struct crew *crew);
/* Kills the others after that, if the job or the site asks for it. */
void memory_kill_rest(struct supervisor *supervisor, struct step *step);
void memory_format_oom(struct buf *out, const struct supervisor *supervisor, const struct step *step);

/* ---- pool.c ---- */

/* From another job's supervisor: this job must give back memory. */
#define POOL_SIGNAL SIGUSR1

/* Whether the job named no amount of memory, on a node where such jobs are held to what the others leave. */
bool pool_has_job(const struct supervisor *supervisor);
/* Enters the job in the node's accounts, before its cgroups are made. If it asked for memory, that is then free. */
bool pool_enter(struct supervisor *supervisor, struct error *err);
/* Call when the job's processes and cgroups have gone. */
void pool_leave(struct supervisor *supervisor);
/* Sets the pool's limit again, in case a supervisor was killed before it could. */
void pool_review(const struct supervisor *supervisor);
/* Without a cgroup: records what the job uses, and returns whether it is the one that must give some back. */
bool pool_is_overdrawn(struct supervisor *supervisor, uint64_t used_mb);

/* ---- task.c ---- */

/* False, with errno set, if there is no process. */
bool task_start(const struct supervisor *supervisor, struct step *step, uint32_t local_rank);
/* Returns its process, or 0 if there is none to run. */
pid_t task_start_epilog(const struct supervisor *supervisor, const struct step *step, uint32_t local_rank);

/* ---- container.c ---- */

struct contained {
    const Container *container;
    uint64_t open, gpus; /* of the share's GPUs: those that it may open, and those that it is pointed at */
    const char *script;  /* a file that it must see at its own path; or NULL */
    bool has_terminal;
    int pmi_fd; /* or -1 */
};

/* For a child that has become the user. It runs the command through a runtime, and returns only if it fails. */
void container_exec(const struct supervisor *supervisor, const struct contained *what, const struct words *command,
                    struct env *env, struct error *err);

/* Takes out the processes of a runtime that would pass a signal on to the container's, which are in the list too. */
void container_drop_forwarders(struct numbers *pids);

/* ---- hooks.c ---- */

/* The Prolog or the Epilog as it would be run now. The result borrows from `env`. */
Errand hook_describe(const struct supervisor *supervisor, bool is_prolog, struct env *env);
/* False if there is no process to run it. */
bool hook_begin(struct supervisor *supervisor, bool is_prolog, struct error *err);
void hook_listen(struct supervisor *supervisor);
/* These are for a child that has become the user. `own` is srun's program, or "". */
bool task_prologs_run(const struct supervisor *supervisor, const char *own, struct env *env, struct error *err);
_Noreturn void task_epilogs_run(const struct supervisor *supervisor, const char *own, struct env *env);

/* ---- streams.c ---- */

/* Whether the step's srun is keeping up, so that more output should be read. */
bool stream_has_room(const struct step *step);
/* Passes on what can be read now. Returns whether there was any. */
bool stream_forward(struct step *step, struct task *task, bool is_error);
void stream_drain(struct step *step, struct task *task);
/* To its srun, and to each sattach. */
void stream_tell(struct step *step, const Message *message);
void stream_attach(struct step *step, struct caller *caller);
void stream_send(struct step *step, uint32_t rank, bool is_error, const void *data, size_t size);
/* No bytes means the end of the input. */
void stream_take_input(struct step *step, struct caller *caller, const ProtobufCBinaryData *input);
void stream_feed(struct step *step);
void stream_resize(const struct step *step, const WindowSize *size);

/* ---- mpi.c and pmi.c ---- */

const char *mpi_name(struct arena *arena, const struct step *step);
/* Call before the step's tasks start, and when it is over. */
void mpi_begin(struct step *step);
void mpi_done(struct step *step);
/* For a task's own process. `pmi_fd` is its end of that socket, or -1. */
void mpi_set_variables(const struct supervisor *supervisor, const struct step *step, uint32_t rank, int pmi_fd,
                       struct env *env);
void mpi_start_server(struct supervisor *supervisor, struct step *step);
/* Takes what the PMIx server has said. */
void mpi_listen(struct step *step);
/* What one node shares, every node takes, itself included. */
void mpi_node_alloc(struct step *step, const Exchange *exchange);
void mpi_take(struct step *step, const Exchange *exchange);
void mpi_note_use(struct step *step);
void mpi_abort(struct step *step, uint32_t rank, int code);
void pmi_serve(struct step *step, struct task *task);
void pmi_take_barrier(struct step *step, const Exchange *exchange);

/* ---- guests.c ---- */

/* 0 if none is free. */
uint32_t guests_reserve_port(struct supervisor *supervisor);
void guests_adopt(struct supervisor *supervisor, struct caller *caller, const Adopt *request);
void guests_receive_file(struct supervisor *supervisor, struct caller *caller, const FileHeader *head);

/* ---- user.c: all but the first three are for a child process ---- */

/* Loads and maps, while there is time, what starting a job will need. */
void supervisor_warm_up(void);
/* False if the name service fails. A user that it does not know has no supplementary groups. */
bool user_find(struct supervisor *supervisor, struct error *err);
/* The same for any user whose ids are set. One that `has_name` at the controller should be known to some source. */
bool user_look_up(struct arena *arena, struct user *user, bool has_name, struct error *err);
/* Whether this node can become the user. */
bool user_is_possible(const struct supervisor *supervisor, struct error *err);
/* So that a child which hangs does not keep the supervisor's sockets open. */
void supervisor_let_go(const struct supervisor *supervisor);
/* Takes on the user's identity, and the limits and umask that were inherited. */
bool user_become(const struct supervisor *supervisor, const Inheritance *inheritance, struct error *err);
/* Falls back to /tmp, and then returns false with what to tell the user. */
bool user_enter(const char *dir, struct error *err);
/* Opens the file that a pattern names, relative to `directory`. For writing, missing directories are made. */
int user_open(const char *dir, const char *pattern, const struct pattern_values *values, int flags, struct error *err);
/* Makes the directory that TMPDIR names, or else points that at /tmp and says so on standard error. */
void user_provide_tmpdir(struct env *env);
/* The inherited environment, with the job's own variables. */
void user_environment(const struct supervisor *supervisor, const Inheritance *inheritance, struct env *env);
