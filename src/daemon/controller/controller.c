#include "daemon/controller/controller.h"

#include "daemon/controller/accounts/purge.h"
#include "daemon/controller/agents/enrol.h"
#include "daemon/controller/auth/machine_auth.h"
#include "daemon/controller/check.h"
#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/context.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/peer.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/core/statistics.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/completions.h"
#include "daemon/controller/jobs/dependents.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/past_jobs.h"
#include "daemon/controller/jobs/payloads.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/jobs/relaunch.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/jobs/stale_shapes.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/load.h"
#include "daemon/controller/machines/terms.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/nodes/trials.h"
#include "daemon/controller/periodic.h"
#include "daemon/controller/queries/gpus.h"
#include "daemon/controller/requests/clients.h"
#include "daemon/controller/requests/dedup.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/rpc/gate.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/crontabs.h"
#include "daemon/controller/tables/exclusions.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/relays.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/restore.h"
#include "daemon/controller/tables/specs.h"
#include "daemon/controller/tables/triggers.h"
#include "daemon/controller/triggers/firing.h"
#include "lib/sched/sched.h"

static void on_name_news(void *context, uint32_t ticket, const struct numbers *job_ids)
{
    struct controller *controller = context;
    parked_note_news(controller, NEWS_OF_NAME(ticket));
    deadline_bring_forward(controller, DUE_RECOVERY, 0);
    deadline_bring_forward(controller, DUE_TRIALS, 0);
    VEC_EACH (id, job_ids) {
        struct job *job = job_find(controller, *id);
        if (job)
            job_review_soon(controller, job);
    }
}

static void make_modules(struct controller *controller, const struct controller_io *io, struct cluster *cluster)
{
    int64_t now = io->now_ms(io->context) / 1000;
    *controller = (struct controller){
        .io = io,
        .cluster = cluster,
        .policy = policy_new(accounts_new()),
        .users = user_cache_new(io, on_name_news, controller),
        .started_at = now,
        .statistics = statistics_new(now),
        .jobs = job_table_new(),
        .commit = commit_new(),
        .deadlines = deadlines_new(),
        .errands = errands_new(),
        .holds = holds_new(),
        .notices = notices_new(),
        .outboxes = outboxes_new(),
        .parked = parked_requests_new(),
        .shutdown = shutdown_new(),
        .store_reads = store_reads_new(),
        .amendments = amendments_new(),
        .cohorts = cohorts_new(),
        .exclusions = exclusions_new(),
        .network = network_new(),
        .nodes = node_table_new(),
        .relays = relays_new(),
        .crontabs = crontab_table_new(),
        .reservations = reservation_table_new(),
        .restore = restore_new(),
        .spec_ids = spec_ids_new(),
        .triggers = trigger_table_new(),
        .completions = completions_new(),
        .dependents = dependents_new(),
        .namesakes = namesakes_new(),
        .orders = orders_new(),
        .past_jobs = past_jobs_new(),
        .payloads = payloads_new(),
        .reviews = reviews_new(),
        .site_programs = site_programs_new(),
        .stale_shapes = stale_shapes_new(),
        .watches = watches_new(),
        .dedup = dedup_new(),
        .gpu_samples = gpu_samples_new(),
        .newer_runs = newer_runs_new(),
        .node_history = node_history_new(),
        .purging = purging_new(),
        .reshaping = reshaping_new(),
        .terms = terms_new(),
        .trials = trials_new(),
    };
}

struct controller *controller_new(const struct controller_io *io, struct store *store, struct cluster *cluster,
                                  struct error *err)
{
    struct controller *controller = xcalloc(1, sizeof(*controller));
    make_modules(controller, io, cluster);
    nodes_follow(controller);
    if (state_load(controller, store, err))
        return controller;
    cluster_free(controller_free(controller));
    return NULL;
}

struct cluster *controller_free(struct controller *controller)
{
    struct cluster *cluster = controller->cluster;
    errands_free(controller);
    scheduler_take_down(controller);
    reviews_free(controller->reviews);     /* its timers lie inside the jobs */
    namesakes_free(controller->namesakes); /* and so do its places */
    job_table_free(controller);
    policy_free(controller->policy);
    user_cache_free(controller->users);
    statistics_free(controller->statistics);
    commit_free(controller->commit);
    deadlines_free(controller->deadlines);
    holds_free(controller->holds);
    notices_free(controller->notices);
    outboxes_free(controller->outboxes);
    parked_requests_free(controller->parked);
    shutdown_free(controller->shutdown);
    store_reads_free(controller->store_reads);
    amendments_free(controller->amendments);
    exclusions_free(controller->exclusions);
    network_free(controller->network);
    node_table_free(controller->nodes);
    relays_free(controller->relays);
    crontab_table_free(controller->crontabs);
    reservation_table_free(controller->reservations);
    restore_free(controller->restore);
    spec_ids_free(controller->spec_ids);
    trigger_table_free(controller->triggers);
    completions_free(controller->completions);
    dependents_free(controller->dependents);
    orders_free(controller->orders);
    past_jobs_free(controller->past_jobs);
    payloads_free(controller->payloads);
    site_programs_free(controller->site_programs);
    watches_free(controller->watches);
    dedup_free(controller->dedup);
    gpu_samples_free(controller->gpu_samples);
    newer_runs_free(controller->newer_runs);
    node_history_free(controller->node_history);
    purging_free(controller->purging);
    cohorts_free(controller->cohorts);
    stale_shapes_free(controller->stale_shapes);
    reshaping_free(controller->reshaping);
    terms_free(controller->terms);
    trials_free(controller->trials);
    free(controller);
    return cluster;
}

/* ---- Connections ---- */

struct peer *controller_accept(UNUSED struct controller *controller, void *connection, uid_t uid, gid_t gid)
{
    struct peer *peer = xcalloc(1, sizeof(*peer));
    *peer = (struct peer){.connection = connection, .claimed_uid = uid, .claimed_gid = gid};
    outbox_open(peer);
    return peer;
}

struct peer *controller_accept_relay(struct controller *controller, void *connection, const struct relay_end *end)
{
    struct peer *peer = controller_accept(controller, connection, ANONYMOUS_UID, ANONYMOUS_UID);
    relay_open(peer, end);
    return peer;
}

struct peer *controller_accept_through(struct controller *controller, void *connection, struct peer *relay,
                                       const Caller *caller)
{
    uid_t uid = caller->identity_case ? caller->uid : ANONYMOUS_UID;
    struct peer *peer = controller_accept(controller, connection, uid, caller->gid);
    peer->via = relay->relay;
    return peer;
}

void controller_drop(struct controller *controller, struct peer *peer)
{
    hold_begin(controller, "hang-up");
    client_gone(controller, peer);
    shutdown_lose_peer(controller, peer);
    if (peer->node)
        agent_lose(controller, peer);
    if (peer->relay) {
        errands_lose_relay(controller, peer->relay);
        relay_close(controller, peer);
    }
    record_free(peer->with_job_submit);
    peer_free_when_done(controller, peer);
}

void controller_lose(struct controller *controller, struct peer *peer)
{
    client_cut_off(controller, peer);
    controller_drop(controller, peer);
}

bool controller_is_agent(const struct peer *peer)
{
    return peer->node != NULL;
}

bool controller_is_busy_with(const struct peer *peer)
{
    return peer_progress(peer) != NULL;
}

size_t controller_holds_for(const struct peer *peer)
{
    return outbox_size(peer);
}

bool controller_admits(const struct peer *relay)
{
    return relay->relay->admitted;
}

bool controller_believes(const struct controller *controller, const struct peer *relay, uid_t uid)
{
    struct name_inquiry names = {0};
    name_inquiry_begin(controller->users, &names);
    bool is_believed = machine_speaks_for(controller, relay->relay->name, &relay->relay->role, uid);
    name_inquiry_end(controller->users, &names);
    return is_believed && name_inquiry_is_answered(&names);
}

uint32_t controller_ping_s(const struct controller *controller)
{
    return terms_ping_s(controller);
}

/* ---- Events ---- */

void controller_begin_reading(struct controller *controller)
{
    hold_begin(controller, "reading a request");
}

void controller_receive(struct controller *controller, struct peer *peer, Message *message)
{
    gate_receive(controller, peer, message);
}

void controller_note_ping(struct peer *relay, const Ping *ping)
{
    relay_note_ping(relay->relay, ping);
}

void controller_job_submit_done(struct controller *controller, struct peer *peer, const Message *answer)
{
    hold_begin(controller, "job_submit.lua");
    gate_take_job_submit_answer(controller, peer, answer);
}

void controller_name_found(struct controller *controller, const struct name_question *question,
                           const struct name_answer *answer)
{
    hold_begin(controller, "an answer of the name service");
    user_cache_take_answer(controller->users, question, answer);
}

void controller_site_program_done(struct controller *controller, const Attempt *waiting, const char *failure)
{
    hold_begin(controller, "PrologSlurmctld");
    job_end_prolog(controller, waiting, failure);
}

/* ---- Settling, storing and sending ---- */

static void release_sealed(struct controller *controller)
{
    outboxes_send_sealed(controller);
    jobs_committed(controller);
    site_programs_run_sealed(controller);
    completions_write_sealed(controller);
    commit_end(controller);
}

/* All that tells of the batch's changes is sealed with it. */
static void seal(struct controller *controller)
{
    jobs_seal(controller);
    charges_store(controller);
    outboxes_seal(controller);
    site_programs_seal(controller);
    completions_seal(controller);
    const struct batch *batch = commit_begin(controller);
    if (batch_is_empty(batch))
        release_sealed(controller);
    else
        controller->io->commit(controller->io->context, batch);
}

void controller_committed(struct controller *controller)
{
    hold_begin(controller, "end of a commit");
    release_sealed(controller);
}

void controller_read_done(struct controller *controller)
{
    hold_begin(controller, "end of a read");
    store_reads_finish_trip(controller);
}

static int64_t in_ms(int64_t time_s)
{
    return time_s >= NEVER / 1000 ? NEVER : time_s * 1000;
}

/* One that changes things goes on only once what came of the last stint has been dealt with. */
static struct errand *next_errand(const struct controller *controller)
{
    return errands_next(controller, !reviews_are_due(controller) && !commit_is_backed_up(controller));
}

static bool has_work(const struct controller *controller)
{
    return queue_has_work(controller) || parked_has_news(controller) || next_errand(controller);
}

/* Returns when there will be more to do, in seconds. */
static int64_t do_what_is_due(struct controller *controller)
{
    enum { FEW_ROUNDS = 4 }; /* enough for all that follows from a change to one job */
    hold_turn_to(controller, "periodic tasks");
    periodic_run(controller);
    reviews_fire_timers(controller);
    for (size_t round = 0; has_work(controller) && (round < FEW_ROUNDS || hold_has_time(controller)); round++) {
        queue_advance(controller);
        if (next_errand(controller))
            errand_give_turn(controller, next_errand(controller));
        gate_retry_parked(controller);
    }
    /* What has just been done may have made periodic tasks due, and those may have left more to do at once. */
    hold_turn_to(controller, "periodic tasks");
    int64_t wake = periodic_run(controller);
    if (has_work(controller))
        return now_s(controller);
    wake = MIN(wake, sched_wake_time(controller->sched));
    return MIN(wake, reviews_next_timer(controller));
}

/* It has a hold of its own, or it would leave no time for the stints that follow. */
static void check_if_asked(struct controller *controller)
{
    if (!controller->io->checks_rules)
        return;
    hold_begin(controller, "checking the rules");
    check_rules(controller);
    hold_end(controller);
}

/* What has been read is kept until all who asked for it have had their turn. Returns whether more is to be dropped. */
static bool drop_what_was_read(struct controller *controller)
{
    if (parked_has_news(controller))
        return false;
    payloads_sweep(controller, has_work(controller) || errands_next(controller, true));
    return !reviews_are_due(controller) && !errands_next(controller, true) && past_jobs_sweep(controller);
}

static bool has_changed_since_seal(struct controller *controller)
{
    return !batch_is_empty(commit_batch(controller)) || jobs_are_touched(controller) || charges_are_touched(controller);
}

static int64_t settle(struct controller *controller)
{
    int64_t rest_left_us = commit_rest_left_us(controller);
    if (rest_left_us) {
        gate_retry_parked(controller); /* questions that have waited for a name or a read */
        store_reads_start_trip(controller);
        outboxes_send_unsealed(controller);
        return now_ms(controller) + rest_left_us / 1000 + 1;
    }
    check_if_asked(controller);
    user_cache_check_deadlines(controller->users);
    int64_t due_ms = in_ms(do_what_is_due(controller));
    int64_t overdue_in_us = user_cache_next_deadline(controller->users);
    if (overdue_in_us != NEVER)
        due_ms = MIN(due_ms, now_ms(controller) + overdue_in_us / 1000 + 1);
    check_if_asked(controller);
    if (drop_what_was_read(controller))
        due_ms = now_ms(controller);
    if (commit_is_under_way(controller)) {
        store_reads_start_trip(controller);
        hold_turn_to(controller, "start of a commit");
        jobs_store_if_many(controller);
        if (!has_changed_since_seal(controller))
            outboxes_seal(controller);
        return due_ms;
    }
    hold_turn_to(controller, "forgetting jobs");
    jobs_expire(controller);
    hold_turn_to(controller, "purge");
    if (purge_advance(controller))
        due_ms = now_ms(controller);
    store_reads_start_trip(controller);
    hold_turn_to(controller, "start of a commit");
    seal(controller);
    return MIN(due_ms, in_ms(jobs_next_expiry(controller)));
}

int64_t controller_settle(struct controller *controller)
{
    int64_t due_ms = settle(controller);
    hold_end(controller);
    return due_ms;
}

void controller_commit_failed(struct controller *controller, const struct error *cause)
{
    struct error err;
    commit_describe_failure(cause, &err);
    outboxes_refuse_changes(controller, &err);
}

void controller_rest(struct controller *controller, const struct error *cause)
{
    commit_rest(controller, cause);
    triggers_note_store_failure(controller);
}

bool controller_is_resting(const struct controller *controller)
{
    return commit_rest_left_us(controller) > 0;
}
