/* What the controller's parts offer each other. */
#pragma once

#include <sys/wait.h>

#include "daemon/controller/rpc/calls.h"
#include "daemon/controller/state.h"
#include "lib/policy/assoc_policy.h"

/* After the store has failed a read. */
enum { STORE_RETRY_S = 2 };

#define NEEDS_TIME_LIMIT "this site wants every job to have a --time, and not an unlimited one (require_timelimit)"
#define SILENT_REASON "Not responding"
#define REVOKED_REASON "Key revoked"
/* The user and group of a caller who is nobody in particular. */
#define STRANGER UINT32_MAX

/* ---- rights.c ---- */

/* Valid until the next call. */
const char *peer_name(const struct controller *controller, const struct peer *peer);
Person__Level peer_level(const struct controller *controller, const struct peer *peer);
bool peer_coordinates(const struct controller *controller, const struct peer *peer, const char *account);
/* For a peer on another machine: whether that is, or was, one of the job's nodes. */
bool peer_is_on_node_of(const struct peer *peer, const struct job *job);
bool peer_owns(const struct peer *peer, const struct job *job);
/* Whether it has an operator's rights over the job. Root on a node has, while the job runs there. */
bool peer_oversees(const struct controller *controller, const struct peer *peer, const struct job *job);
bool peer_may_change(const struct controller *controller, const struct peer *peer, const struct job *job);
/* Whether PrivateData keeps this kind of thing, such as "jobs", from the peer. */
bool peer_is_kept_from(const struct controller *controller, const struct peer *peer, enum private_data kind);
/* The same for the history and the accounts, which slurmdbd.conf's PrivateData covers too. */
bool peer_is_kept_from_records(const struct controller *controller, const struct peer *peer, enum private_data kind);
/* For a peer that is kept from jobs. False where an empty answer would pass for "there are none". */
bool peer_may_ask_about_jobs(const struct controller *controller, const struct peer *peer, const JobFilter *filter,
                             struct error *err);
bool peer_may_see(const struct controller *controller, const struct peer *peer, const struct job *job);
bool user_is_in_groups(const struct controller *controller, uid_t uid, gid_t gid, const char *groups);
/* False if the name service has failed the present request, which must then change nothing. */
bool names_are_known(const struct controller *controller, struct error *err);

/* ---- peers.c ---- */

/* Where to put frames for the peer. */
struct buf *peer_outbox(struct controller *controller, struct peer *peer);
void peer_send(struct controller *controller, struct peer *peer, const Message *message);
/* For what should not hold up the rest. */
void peer_send_last(struct controller *controller, struct peer *peer, const Message *message);
void peer_send_done(struct controller *controller, struct peer *peer, const char *notes);
/* Keeps the request, to be handled again when there is news of `awaited`. */
void peer_park(struct controller *controller, struct peer *peer, const Message *request, uint32_t awaited);
/* For a request that whoever ends the wait will answer. No job has this id. */
#define NEWS_NEVER UINT32_MAX
/* Returns the request, on the heap, or NULL. */
Message *peer_unpark(struct controller *controller, struct peer *peer);
void peers_note_news(struct controller *controller, uint32_t awaited);
void peers_retry_parked(struct controller *controller);

/* ---- jobs.c: the table of jobs ---- */

/* Takes over the record. */
struct spec *spec_new(JobSpec *record, int64_t id);
void spec_put(struct controller *controller, struct spec *spec);
void spec_drop_shapes(struct controller *controller, struct spec *spec);

/* Its jobs have no record or spec yet. */
struct family *family_add(struct controller *controller, uint32_t id, uint32_t count);
void family_free(struct controller *controller, struct family *family);
/* False if the store cannot be read. `*payload` is NULL if the family has none. */
bool family_read_payload(struct controller *controller, const struct family *family, struct arena *arena,
                         const Payload **payload, struct error *err);
/* Whether nothing about it is still to be stored or looked at. */
bool family_is_settled(const struct family *family);
/* Call only between commits, since questions about a purged job are answered from the store. */
void families_purge(struct controller *controller);

struct job *job_find(const struct controller *controller, uint32_t id);
void jobs_all(const struct controller *controller, struct job_set *jobs);
/* Appends up to `most`, in order of id. */
void jobs_from(const struct controller *controller, uint32_t id, size_t most, struct job_set *jobs);
/* Appends the jobs that the reference names. */
void jobs_named(const struct controller *controller, const JobRef *ref, struct job_set *jobs);
void job_set_done(struct job_set *jobs);

/* It has ended and has no processes left. */
bool job_is_over(const Job *record);
/* Call after changing a job's record, to have it stored. */
void job_touch(struct controller *controller, struct job *job);
/* Adds those to the batch. */
void jobs_store(struct controller *controller);
/* Touches it, after a change that others may be waiting for. */
void job_announce(struct controller *controller, struct job *job);
/* Keep the family's count of unfinished jobs, and its time of purge. */
void job_count_over(struct controller *controller, struct job *job);
void job_count_revived(struct controller *controller, struct job *job);

/* ---- admit.c: what a spec may ask for ---- */

bool spec_check_size(const JobSpec *spec, struct error *err);
/* Finds the spec's shapes, unless it has them. False, with the first refusal, if no partition could ever run it. */
bool spec_shape(struct controller *controller, struct spec *spec, struct error *err);
/* Whether its first partition could ever run it. Nothing is kept. */
bool spec_try(struct controller *controller, const JobSpec *spec, struct error *err);
/* Whether the partition is open to the spec's user. */
bool partition_admits(const struct controller *controller, const JobSpec *spec, const struct partition *partition,
                      struct error *err);
/* All the checks on a new or changed spec. */
bool spec_admit(struct controller *controller, struct spec *spec, struct error *err);
/* Whether so many more jobs of an admitted spec keep the limits on submissions. */
bool spec_has_quota(const struct controller *controller, const struct spec *spec, size_t count, struct error *err);
/* Why none of its partitions will start it as things stand, or None. */
Reason spec_bar(const struct spec *spec);
/* The same in words. Adds nothing if one will. */
void spec_describe_bar(const struct spec *spec, struct buf *out);
/* After this it is too late to start and still end by the deadline. NEVER if there is none. */
int64_t spec_last_start(const JobSpec *spec);
/* Sets what the job asks for, from its spec's first shape. */
void job_apply_spec(Job *record, const struct spec *spec);

/* ---- repeats.c: each call is a Submit ---- */

void repeats_done(struct repeats *repeats);
/* Call when a repeated one has made a job. */
void repeat_note(const struct call *call);
/* Whether that has happened for another copy of it. */
bool repeat_has_overtaken(const struct call *call);
/* The job that another copy has made, while that is in memory; or NULL. */
struct job *repeat_find_job(const struct call *call);

/* ---- queue.c: jobs that have not started ---- */

/* Of a job that is not held, where no factors are weighed. */
uint32_t spec_priority(const JobSpec *spec);
/* The highest that a waiting job has in any of its partitions. */
uint32_t job_priority(const struct controller *controller, const struct job *job);
/* Has it reviewed at that time, or never. */
void job_set_timer(struct controller *controller, struct job *job, int64_t time);
void job_review_soon(struct controller *controller, struct job *job);
/* Reviews those jobs, and starts what fits. */
void queue_advance(struct controller *controller);
/* Takes it out of the queue, and out of its array's count. */
void job_withdraw(struct controller *controller, struct job *job);
/* Gives an array's places to its first tasks again, as its throttle now says. */
void family_readmit(struct controller *controller, struct family *family);
void job_end_unstarted(struct controller *controller, struct job *job, JobState state, Reason reason);

/* ---- dependencies.c ---- */

/* Replaces the record's conditions. */
bool conditions_parse(struct controller *controller, const char *text, Job *record, struct error *err);
/* Whether one request may give them to so many jobs. */
bool conditions_fit(const Job *record, size_t copies, struct error *err);
/* Whether they would have the job wait for itself. The record need have only those and the job's ids. */
bool conditions_are_circular(struct controller *controller, const Job *record);
void conditions_copy(Job *to, const Job *from);
/* None, Dependency or DependencyNeverSatisfied. Lowers *wake to the end of a delay that is running. */
Reason conditions_check(struct controller *controller, struct job *job, int64_t *wake);
bool singleton_waits_for(const struct job *job, const struct job *other);
void dependents_wake(struct controller *controller, const struct job *job);
void dependents_done(struct controller *controller);

/* ---- holdings.c: between a job's shares and the scheduler's holdings ---- */

void shares_from_alloc(const struct cluster *cluster, const struct alloc *alloc, Job *record);
NodeAlloc *share_from_part(const struct cluster *cluster, const struct part *part);
/* Returns the name of a node of which it could not take all, or NULL. */
const char *alloc_take_shares(const struct cluster *cluster, NodeAlloc *const *node_allocs, size_t count,
                              const char *licenses, struct alloc *alloc);
/* When the scheduler should expect a running job's resources back. */
int64_t job_held_until(const Job *record);
/* Takes as much as the cluster has of the job's shares. False, naming the node, if that is not all. */
bool alloc_from_shares(const struct cluster *cluster, const struct job *job, struct alloc *alloc, const char **missing);

/* ---- run.c: jobs that have processes ---- */

void run_begin(struct controller *controller, struct job *job);
void run_free(struct job *job);
void job_start(struct controller *controller, struct job *job);
bool job_is_ready(const struct job *job);
/* Whether a node has yet to say that it is ready. After a restart, a node whose agent is away counts as ready. */
bool job_is_starting(const struct controller *controller, const struct job *job);
/* A script waits for the job's other nodes, so that one which cannot start it costs the job nothing. */
void job_start_script_if_ready(struct controller *controller, struct job *job);

/* Tells its nodes to start it. */
void job_launch(struct controller *controller, struct job *job);
void job_set_suspended(struct controller *controller, struct job *job, bool suspended);
/* Ends a job in any state. */
void job_cancel(struct controller *controller, struct job *job, uid_t by);
void job_stop(struct controller *controller, struct job *job, JobState state, Reason reason);
/* Its owner can release it. */
void job_hold_for_site(Job *record);
/* After a failure that is not its own. */
bool job_may_be_requeued(const struct controller *controller, const struct job *job);
/* Makes a job that is running or has ended wait again. */
void job_requeue(struct controller *controller, struct job *job);
/* The job's node has failed. With `gone`, no report of its processes will come. */
void job_lose_share(struct controller *controller, struct job *job, size_t node_index, bool gone, const char *cause);
/* The job is ending as the report says, though the node is not yet clear of it. */
void job_take_outcome(struct controller *controller, struct job *job, size_t node_index, const Report *report);
void job_end_share(struct controller *controller, struct job *job, size_t node_index, const Report *report);
/* One of the states that a job can end in, whatever the report has. */
JobState report_end_state(const Report *report);
/* Keeps the figures in the report of a share's end. */
void job_take_usage(struct job *job, size_t node_index, const Report *report);
/* The index of the job's share of a node, or -1. */
int job_share_on(const struct job *job, const char *node);

/* ---- orders.c ---- */

/* Call after changing a running job's time limit or state. */
void job_send_control(struct controller *controller, struct job *job);
/* Tells a node to start its share, or else how the job now stands. */
void share_send(struct controller *controller, struct job *job, size_t node_index, bool launch);
void order_send(struct controller *controller, const struct job *job, size_t node_index, Order *order);
/* NULL on an emulated node. */
Confinement *confinement_of(const struct cluster *cluster, const struct node *node, struct arena *arena);
/* What the job wants on its whole GPUs. Borrows its text. */
Tuning job_tuning(const struct cluster *cluster, const JobSpec *spec);
/* Both borrow from the job and the cluster. */
void allocation_fill(const struct controller *controller, const struct job *job, Allocation *allocation, Site *site);

/* ---- steps.c ---- */

void step_report_end(struct controller *controller, struct job *job, size_t node_index, const Report *report);
/* Ends a job on one node only, which gets no work until that is done. In agents.c. */
void share_kill(struct controller *controller, const struct job *job, size_t node_index);
/* Nothing of the job runs on the node, and nothing has. In agents.c. */
void share_launch_again(struct controller *controller, struct job *job, size_t node_index);
void steps_lose_share(struct controller *controller, struct job *job, size_t node_index);
void steps_end_all(struct controller *controller, struct job *job);
void steps_send(struct controller *controller, const struct job *job, size_t node_index);

/* ---- update.c ---- */

/* Remembers the last spec that was changed, so that an array's tasks go on sharing one. */
struct update {
    const ChangeJobs *request;
    bool by_admin;
    struct spec *from, *to;
    bool of_pending;
    const struct family *rethrottled;
    size_t job_count; /* that the id now being handled names */

    /* Of a new dependency. */
    Job *conditions; /* NULL until the text has been read */
    bool has_bad_conditions;
    struct error refusal;
    size_t conditions_given; /* to so many jobs */
};

bool job_update(struct controller *controller, struct job *job, struct update *update, struct error *err);
void update_finish(struct controller *controller, struct update *update);

/* ---- nodes.c ---- */

struct node_state *node_state_new(const char *name, int64_t now);
void node_state_free(struct node_state *node);
struct node_state *node_find(const struct controller *controller, const char *name);
/* The stored status, with slurm.conf's State= where that still counts, and no hardware. Borrows its parts. */
NodeStatus node_status_now(const struct controller *controller, size_t index);
bool node_is_future(const struct controller *controller, size_t index);
/* Its agent is there, and has said what the node holds. */
bool node_has_reported(const struct controller *controller, const struct node_state *node);
bool node_is_usable(const struct controller *controller, size_t index);
/* Tells the scheduler what of the node can take jobs, and the node what it needs to know. */
void node_refresh(struct controller *controller, struct node_state *node);
/* Does nothing, and returns false, if it is out of service already. It replaces a drain that would end by itself. */
bool node_drain(struct controller *controller, struct node_state *node, const char *reason);
/* Call when its agent comes or goes. */
void node_set_agent(struct controller *controller, struct node_state *node, struct peer *agent);
/* The reason is the controller's own, as of now. */
void node_sign_reason(const struct controller *controller, NodeStatus *status);
void node_lose_jobs(struct controller *controller, struct node_state *node, const char *cause);

/* ---- agents.c ---- */

/* The job whose live share of the node this is, or NULL. */
struct job *node_find_run(struct controller *controller, const struct node_state *node, const Attempt *attempt,
                          size_t *node_index);
void share_take_report(struct controller *controller, struct job *job, size_t node_index, const Report *report);
/* A stale run is one that should not be on the node. The node gets no work until it has been killed. */
void node_kill_stale(struct controller *controller, struct node_state *node, const Attempt *attempt);
bool node_has_stale(const struct node_state *node, const Attempt *attempt);
void node_drop_stale(struct controller *controller, struct node_state *node, const Attempt *attempt);

/* ---- node_faults.c ---- */

/* The node, and not the job, is why its share could not be started. Nothing of the job is left there. */
void node_fail_launch(struct controller *controller, struct job *job, size_t node_index, const char *cause,
                      bool lacks_user);
/* Returns when the next is due. */
int64_t nodes_send_trials(struct controller *controller);

/* ---- unkillable.c ---- */

bool stuck_is_known(const struct node_state *node, const Attempt *attempt);
/* Whether it has such a run of which it is not known what it holds. */
bool stuck_holds_node(const struct node_state *node);
/* The id of the job whose processes are left on the GPU, or 0. */
uint32_t stuck_on_gpu(const struct node_state *node, const struct node *declared, const struct gpu *gpu);
/* Call when a run has left the node. */
void stuck_forget(struct controller *controller, struct node_state *node, const Attempt *attempt);

/* ---- node_history.c ---- */

/* Each adds to the batch whatever has changed since the last call. */
void node_history_note_state(struct controller *controller, size_t index);
void node_history_note_capacity(struct controller *controller, size_t index);
/* For each stored status. */
void node_history_load(struct controller *controller, NodeStatus *status);
/* For a node that is no longer in the cluster. */
void node_history_end(struct controller *controller, NodeStatus *status);
/* Ends a stored outage that is open though its node's status does not say so, as release 0.1.0 could leave one. */
void node_history_check_outage(struct controller *controller, Outage *outage);

/* ---- silence.c ---- */

/* Sets down a node that has no agent. */
void node_give_up(struct controller *controller, struct node_state *node, const char *reason);
/* These undo that: the first as ReturnToService says, and the second regardless. */
void node_return(struct controller *controller, struct node_state *node, bool rebooted);
void node_forgive(struct controller *controller, struct node_state *node);
/* Returns when to look again. */
int64_t nodes_check_silence(struct controller *controller);

/* ---- machines.c and vouching.c; machines.h has more ---- */

/* Notes which config the leader has, for the other controllers to compare. */
void network_note_config(struct controller *controller);
void machines_list_standbys(const struct controller *controller, struct words *origins);
void machines_tell_terms(struct controller *controller);
/* From its agent's connection. */
void node_note_contact(struct controller *controller, struct node_state *node);
/* Where other machines reach it; "" for the controller's own. */
const char *node_host(const struct controller *controller, const struct node_state *node);
/* Does nothing for a node on the controller's machine. */
void node_read_load(const struct node_state *node, NodeInfo *info);
bool peer_may_run_node(const struct call *call, const char *name);

/* ---- hardware.c ---- */

/* An index, or -1. `hardware` may be NULL. */
int hardware_find_gpu(const Hardware *hardware, const char *uuid);
void node_take_hardware(struct controller *controller, struct node_state *node, const Hardware *fresh);
/* Gives the cluster's node of that name what was last detected on it. Replaces the notes. */
void node_apply_hardware(struct cluster *cluster, const NodeStatus *status, struct buf *notes);

/* ---- health.c ---- */

/* Its state is `free` if it is in service. */
struct gpu_condition {
    GpuInfo__State state;
    const char *reason;
};

uint32_t probe_deadline_s(const struct cluster *cluster);
/* Only if it has changed. */
void node_send_setup(struct controller *controller, size_t index);
const GpuReading *node_reading(const struct node_state *node, const struct gpu *gpu);
struct gpu_condition gpu_condition(const struct controller *controller, size_t index, const struct gpu *gpu,
                                   struct arena *arena);
uint64_t node_gpus_out(const struct controller *controller, size_t index);
/* "GPU 2: why" for each, after `lead`. */
void node_describe_gpus_out(const struct controller *controller, size_t index, const char *lead, struct buf *out);
/* Whole lines, on what the node lacks or cannot do. */
void node_format_notes(const struct node_state *node, struct buf *out);

/* ---- drains.c ---- */

/* An index into status->drains, or -1. */
int drain_find(const NodeStatus *status, const struct node *node, const struct gpu *gpu);
/* `number` names a GPU that has no UUID. `user` is empty for a fault. */
void drain_add(struct controller *controller, const struct node_state *node, const char *uuid, uint32_t number,
               const char *reason, const char *user);

/* ---- list_gpus.c ---- */

/* Those of which a job has all or part. */
uint64_t node_gpus_held(const struct controller *controller, size_t index);

/* ---- accounts.c ---- */

/* Whether the accounts or QOS that a partition's key names are there. */
bool accounts_check_setting(const struct controller *controller, const Setting *setting, struct error *err);
/* A line for each thing that the config names and the accounts lack. */
void accounts_format_notes(const struct controller *controller, const struct cluster *cluster, struct buf *out);

/* ---- charges.c: use, and the priorities that follow from it ---- */

/* That of the partition in which it runs, or else of its first. */
const struct assoc_policy *job_assoc_policy(struct controller *controller, struct job *job);
/* Each does nothing if it has been done. */
void job_begin_charge(struct controller *controller, struct job *job, double when);
void job_end_charge(struct controller *controller, struct job *job, double when);
/* Has the job count against the limits on submissions, or not. */
void job_count(struct controller *controller, struct job *job, bool counts);
/* Adds what has changed to the batch. */
void charges_store(struct controller *controller);
/* Ends the jobs whose account or QOS has used up its time. Returns when to look again. */
int64_t budgets_enforce(struct controller *controller);
/* A heap record. */
JobPriority *job_weigh(const struct controller *controller, const struct job *job, const struct shape *shape);

/* ---- watch.c: what happens to a running job at set times ---- */

void job_watch(struct controller *controller, struct job *job);
void job_take_preempt_action(struct controller *controller, const struct preempt_action *action);
/* Ends a job that has been preempted, as its mode says. */
void job_make_way(struct controller *controller, struct job *job);

/* ---- reservations.c ---- */

Reservation *reservation_find(const struct controller *controller, const char *name);
bool reservation_admits(const struct controller *controller, const Reservation *reservation, const JobSpec *spec);
/* Its nodes, licences and times. */
void reservation_hold(const struct cluster *cluster, const Reservation *reservation, struct alloc *alloc);
/* Moves one that recurs to its next time. False for any other. */
bool reservation_repeat(Reservation *reservation);
/* Takes it off the list, and frees it. */
void reservation_remove(struct controller *controller, Reservation *reservation);
/* Stores them, and has the scheduler take them in. */
void reservations_changed(struct controller *controller);
void reservations_enter(struct controller *controller);
/* Ends those whose time is over. Returns when the next one's will be. */
int64_t reservations_advance(struct controller *controller);
void reservations_mark(const struct controller *controller, ClusterInfo *info);

/* ---- errands.c: the site's programs. They start once the batch is stored ---- */

void errand_prolog(struct controller *controller, const struct job *job);
void errand_epilog(struct controller *controller, const struct job *job);
/* `starting` is for a node whose agent has just come. */
void errand_check_health(struct controller *controller, size_t index, bool starting);
/* A heap record, already in the list. */
Errand *errand_add(struct controller *controller, const struct job *job, const char *title, const char *path,
                   const char *context);
void errands_done(struct errands *errands);
/* Short enough that the command is still waiting to be told. */
uint32_t lua_timeout_s(const struct settings *site);
/* Borrows its texts. */
ClientHooks hooks_for_commands(const struct controller *controller);
void hooks_publish(struct controller *controller);

/* ---- completions.c ---- */

/* Call when a job has ended, or is about to be requeued. */
void completion_note(struct controller *controller, const struct job *job);

/* ---- mail.c ---- */

void mail_begin(struct controller *controller, const struct job *job);
/* Also for a job that is about to be requeued. */
void mail_end(struct controller *controller, const struct job *job);
void mail_invalid_dependency(struct controller *controller, const struct job *job);
/* Sends those about the time limit that are due. Returns when the next is. */
int64_t mail_about_time(struct controller *controller, struct job *job);

/* ---- vetting.c ---- */

/* Whether the request has gone to job_submit.lua. It is handled again if that lets it through. */
bool vetting_begin(const struct call *call);

/* ---- purge.c ---- */

/* Starts on the records of each kind that had ended before its time. */
void purge_begin(struct controller *controller, const int64_t before[PURGE_KINDS]);
/* Adds the next piece of a purge, and of the spent payloads, to the batch. Call only between commits. Returns whether
 * more is left. */
bool purge_advance(struct controller *controller);

/* ---- chores.c ---- */

/* Does those that are due. Returns when the next is. */
int64_t chores_run(struct controller *controller);

/* ---- statistics.c ---- */

void statistics_reset(struct controller *controller);
void statistics_count_call(const struct call *call, int64_t took_us);
void statistics_count_start(struct controller *controller, const Job *record);
void statistics_count_pass(struct controller *controller, int64_t took_us);

/* ---- why_rules.c ---- */

/* Each adds what the site's policy has to do with a job that waits. */
void explain_access(struct controller *controller, const struct job *job, Explanation *explanation);
void explain_rank(const struct call *call, const struct job *job, Explanation *explanation);

/* ---- describe.c ---- */

PartitionInfo *describe_partition(const struct cluster *cluster, const struct partition *partition,
                                  struct arena *arena);

/* ---- rebuild.c ---- */

/* The scheduler is made afresh whenever the cluster changes. In between, the cluster may be changed or replaced. */
void sched_take_down(struct controller *controller);
/* Takes over the accounts, unless they are NULL. */
void sched_set_up(struct controller *controller, Accounts *accounts);
/* For a job that runs already. After a restart, its use goes on from where the stored meters left off. */
void sched_take_in(struct controller *controller, struct job *job, bool restarted);
/* Stores an amendment that has been applied; or with `is_stored`, applies one that has been stored. Keeps a copy. */
void amendment_keep(struct controller *controller, bool of_partition, const Amendment *amendment, bool is_stored);
void amendments_forget(struct controller *controller);
/* Takes over the record, and changes the cluster for the nodes in it. No file is read again. */
bool cluster_take_network(struct controller *controller, Network *network, struct error *err);
/* Makes the first of the errors a refusal. Always returns false. */
bool problems_refuse(const struct problems *problems, struct error *err);

/* ---- load.c ---- */

bool state_load(struct controller *controller, struct error *err);

/* ---- controller.c ---- */

/* Logs a line that an administrator must not miss, and keeps it for the next `berth up` to print. */
void controller_notice(struct controller *controller, const char *format, ...) PRINTF(2, 3);
