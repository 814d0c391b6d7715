/* Requests about past jobs. The store reads them on a thread of its own. */
#include "daemon/controller/machines/machines.h"
#include "lib/model/filter.h"
#include "lib/store/lookup.h"

enum { MAX_PERIODS = 2000, MAX_KEYS = 8, LONGEST_COMMENT = 65536 };

static bool coordinates_all(const struct call *call, const char *accounts)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, accounts, ",", &names);
    VEC_EACH (name, &names)
        if (!peer_coordinates(call->controller, call->peer, *name))
            return false;
    return names.count;
}

/* If PrivateData says so, narrows the filter to the caller's own jobs, or to those of the caller's node. */
static bool answer(const struct call *call, JobFilter **slot, enum private_data kind)
{
    const struct controller_io *io = call->controller->io;
    const struct peer *peer = call->peer;
    JobFilter *asked = *slot, narrowed = asked ? *asked : (JobFilter)JOB_FILTER__INIT;
    uint32_t uid = filter_has_user(&narrowed, peer->uid) ? peer->uid : STRANGER;
    char *node = peer->is_confined ? (char *)peer->via->name : NULL;
    if (peer_is_kept_from_records(call->controller, peer, kind) && !coordinates_all(call, narrowed.accounts)) {
        if (!peer_may_ask_about_jobs(call->controller, peer, asked, call->err))
            return false;
        if (!peer->is_node_root) {
            narrowed.uids = &uid;
            narrowed.n_uids = 1;
        }
        if (node) {
            narrowed.nodes = &node;
            narrowed.n_nodes = 1;
        }
        *slot = &narrowed;
    }
    io->answer_history(io->context, peer->connection, call->message, call->controller->cluster->settings.name);
    *slot = asked;
    return true;
}

bool handle_list_history(const struct call *call)
{
    ListHistory *query = call->message->list_history;
    query->reader = call->peer->is_confined ? STRANGER : call->peer->uid;
    query->reads_all = peer_level(call->controller, call->peer);
    return answer(call, &query->filter, PRIVATE_JOBS);
}

bool handle_list_usage(const struct call *call)
{
    ListUsage *query = call->message->list_usage;
    if (query->n_cuts < 2 || query->n_cuts > MAX_PERIODS || query->n_by > MAX_KEYS)
        return FAIL(call->err, "The span of time is empty, or has more than %d periods", MAX_PERIODS);
    for (size_t i = 0; i < query->n_cuts; i++)
        if (query->cuts[i] < 0)
            return FAIL(call->err, "The span of time starts before 1970");
    if (query->outages && (peer_is_kept_from_records(call->controller, call->peer, PRIVATE_EVENTS) ||
                           peer_is_kept_from_records(call->controller, call->peer, PRIVATE_USAGE)))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the site keeps this for its operators (PrivateData)");
    enum private_data secret = PRIVATE_USAGE;
    for (size_t i = 0; i < query->n_by; i++)
        if (query->by[i] == LIST_USAGE__KEY__name &&
            peer_is_kept_from_records(call->controller, call->peer, PRIVATE_JOBS))
            secret = PRIVATE_JOBS;
    return answer(call, &query->filter, secret);
}

/* `job` is NULL if it has left memory. */
static bool amend(const struct call *call, const struct job *job, JobSpec *spec)
{
    const AmendJob *request = call->message->amend_job;
    const struct peer *peer = call->peer;
    bool is_operator =
        job ? peer_oversees(call->controller, peer, job) : peer_level(call->controller, peer) != PERSON__LEVEL__None;
    bool is_owner = job ? peer_owns(peer, job) : peer->uid == spec->uid && !peer->is_confined;
    if (!is_operator && !is_owner)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the job belongs to someone else");
    for (size_t i = 0; i < request->n_settings; i++) {
        const Setting *setting = request->settings[i];
        char **field = list_has_ignoring_case("Comment,DerivedExitString", setting->key) ? &spec->comment
                       : strcaseeq(setting->key, "AdminComment")                         ? &spec->admin_comment
                       : strcaseeq(setting->key, "NewWCKey")                             ? &spec->wckey
                                                                                         : NULL;
        if (!field)
            return FAIL(call->err, "A job's %s cannot be changed: only its Comment, AdminComment and NewWCKey",
                        setting->key);
        if (field == &spec->admin_comment && !is_operator)
            return REFUSE(call->err, ERR_ACCESS_DENIED, "only an operator can set the AdminComment");
        if (strlen(setting->value) > LONGEST_COMMENT)
            return FAIL_CODE(call->err, ERR_TOO_LONG);
        record_set_text(field, setting->value);
    }
    return true;
}

bool handle_amend_job(const struct call *call)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    uint32_t id = call->message->amend_job->job_id;
    struct job *job = job_find(controller, id);
    const JobSpec *old = job ? job->spec->record : NULL;
    if (!job && !store_read_spec(controller->io->store, id, &arena, &old, call->err))
        return false;
    if (!old)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    struct spec *spec = spec_new(record_clone(old), controller->last.last_spec_id + 1);
    if (!amend(call, job, spec->record)) {
        spec_put(controller, spec);
        return false;
    }
    spec->record->array_throttle = job ? job->family->throttle : old->array_throttle;
    controller->last.last_spec_id = spec->id;
    batch_put_spec(&controller->batch, spec->id, spec->record);
    batch_move_to_spec(&controller->batch, id, spec->id);
    if (job) {
        sched_dequeue(controller->sched, &job->sched);
        job_touch(controller, job);
        job_review_soon(controller, job);
    }
    spec_put(controller, job ? job->spec : spec);
    if (job)
        job->spec = spec;
    peer_send_done(controller, call->peer, "");
    return true;
}
