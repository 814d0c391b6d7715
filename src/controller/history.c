/* Requests about past jobs. The store reads them on a thread of its own. */
#include "controller/internal.h"

enum { IDS_AT_A_TIME = 20000, MOST_PERIODS = 2000, MOST_KEYS = 8, LONGEST_COMMENT = 65536 };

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

/* Narrows the filter to the caller's own jobs if PrivateData says so. */
static void answer(const struct call *call, JobFilter **slot, const char *kind)
{
    static uint32_t nobody = UINT32_MAX;
    const struct controller_io *io = call->controller->io;
    JobFilter *asked = *slot, own = asked ? *asked : (JobFilter)JOB_FILTER__INIT;
    uint32_t uid = call->peer->uid;
    bool named = !own.n_uids;
    for (size_t i = 0; i < own.n_uids; i++)
        named |= own.uids[i] == uid;
    own.uids = named ? &uid : &nobody;
    own.n_uids = 1;
    if (peer_is_kept_from(call->controller, call->peer, kind) && !coordinates_all(call, own.accounts))
        *slot = &own;
    io->answer_history(io->context, call->peer->connection, call->message, call->controller->cluster->settings.name);
    *slot = asked;
}

bool handle_list_history(const struct call *call)
{
    ListHistory *query = call->message->list_history;
    query->reader = call->peer->uid;
    query->reads_all = peer_level(call->controller, call->peer);
    answer(call, &query->filter, "jobs");
    return true;
}

bool handle_list_usage(const struct call *call)
{
    ListUsage *query = call->message->list_usage;
    if (query->n_cuts < 2 || query->n_cuts > MOST_PERIODS || query->n_by > MOST_KEYS)
        return FAIL(call->err, "The span of time is empty, or has more than %d periods", MOST_PERIODS);
    for (size_t i = 0; i < query->n_cuts; i++)
        if (query->cuts[i] < 0)
            return FAIL(call->err, "The span of time starts before 1970");
    if (query->outages && (peer_is_kept_from(call->controller, call->peer, "events") ||
                           peer_is_kept_from(call->controller, call->peer, "usage")))
        return REFUSE(call->err, ACCESS_DENIED, "the site keeps this for its operators (PrivateData)");
    const char *secret = "usage";
    for (size_t i = 0; i < query->n_by; i++)
        if (query->by[i] == LIST_USAGE__KEY__name && peer_is_kept_from(call->controller, call->peer, "jobs"))
            secret = "jobs";
    answer(call, &query->filter, secret);
    return true;
}

void purge_begin(struct controller *controller, int64_t before)
{
    uint32_t first = store_first_job_id(controller->io->store);
    controller->purge = (struct purge){first, first, MAX(before, controller->purge.before)};
}

/* Whatever the store is about to lose must leave memory too. False if some of that is not stored yet. */
static bool forget_old_families(struct controller *controller)
{
    VEC_EACH (slot, &controller->families) {
        struct family *family = slot->family;
        bool old = family && !family->unfinished;
        for (uint32_t i = 0; old && i < family->count; i++)
            old = family->jobs[i].record->end_time < controller->purge.before;
        if (old && !family_is_settled(family))
            return false;
        if (old)
            heap_put(&controller->purges, &family->purge, 0);
    }
    return true;
}

void purge_advance(struct controller *controller)
{
    struct purge *purge = &controller->purge;
    if (!purge->before || !forget_old_families(controller))
        return;
    purge->last_id = (uint32_t)MIN((uint64_t)purge->first_id + IDS_AT_A_TIME, UINT32_MAX);
    families_purge(controller);
    jobs_store(controller); /* so that their specs are not taken for unused */
    batch_purge(&controller->batch, *purge, controller->last.last_job_id);
    purge->first_id = purge->last_id + 1;
    if (purge->last_id < controller->last.last_job_id)
        return;
    purge->before = 0;
    VEC_EACH (peer, &controller->parked)
        if ((*peer)->parked->body_case == MESSAGE__BODY_PURGE)
            (*peer)->parked->purge = 0;
    peers_note_news(controller, 0);
}

/* The request is parked, and its time is made 0 when the purge is over. */
bool handle_purge(const struct call *call)
{
    struct controller *controller = call->controller;
    int64_t before = MIN(call->message->purge, now_s(controller));
    if (before <= 0) {
        peer_send_done(controller, call->peer, "");
        return true;
    }
    if (controller->purge.before < before)
        purge_begin(controller, before);
    peer_park(controller, call->peer, call->message, 0);
    return true;
}

static bool amend(const struct call *call, JobSpec *spec)
{
    const AmendJob *request = call->message->amend_job;
    bool is_operator = peer_level(call->controller, call->peer);
    if (!is_operator && call->peer->uid != spec->uid)
        return REFUSE(call->err, ACCESS_DENIED, "the job belongs to someone else");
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
            return REFUSE(call->err, ACCESS_DENIED, "only an operator can set the AdminComment");
        if (strlen(setting->value) > LONGEST_COMMENT)
            return FAIL(call->err, TOO_LONG);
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
    const JobSpec *old = job ? job->spec->record : store_read_spec(controller->io->store, id, &arena);
    if (!old)
        return FAIL(call->err, NO_SUCH_JOB);
    struct spec *spec = spec_new(record_clone(old), controller->last.last_spec_id + 1);
    if (!amend(call, spec->record)) {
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
