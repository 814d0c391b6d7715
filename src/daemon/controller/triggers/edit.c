#include "daemon/controller/triggers/edit.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/triggers.h"
#include "daemon/controller/triggers/firing.h"
#include "daemon/controller/triggers/rights.h"
#include "lib/model/node_lists.h"
#include "lib/wire/channel.h"

/* All are stored as one record, and looked through for each event. Users cannot take the site's places. */
enum { MAX_TRIGGERS = 1000, MAX_OF_ALL_USERS = 800, MAX_OF_A_USER = 100, LONGEST_TEXT = 1024 };

/* One that has had its only event is no longer shown, though its program may have yet to run. */
static bool is_set(const Trigger *trigger)
{
    return !trigger->due || trigger->permanent;
}

bool validate_set_trigger(const struct call *call)
{
    SCOPED(numbers, nodes);
    const Trigger *trigger = call->message->set_trigger;
    bool needs_job = trigger->events & (TRIGGER_TIME | TRIGGER_FINI);
    if (!trigger->events || (trigger->events & ~(uint32_t)ALL_TRIGGER_EVENTS) || *trigger->program != '/' ||
        (needs_job && !trigger->job_id) || llabs(trigger->offset_s) > LARGEST_TRIGGER_OFFSET_S)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    if (strlen(trigger->program) > LONGEST_TEXT || strlen(trigger->nodes) > LONGEST_TEXT)
        return REFUSE(call->err, ERR_TOO_LONG, "a trigger's program and its nodes can have %d bytes each",
                      LONGEST_TEXT);
    if (strchr(trigger->program, '\n'))
        return FAIL(call->err, "A trigger's program must be on one line");
    return node_list_read(call->controller->cluster, trigger->nodes, &nodes, call->err);
}

bool authorize_set_trigger(const struct call *call)
{
    const Trigger *trigger = call->message->set_trigger;
    if (!user_may_have_triggers(call->controller, call->caller->uid, caller_name(call), call->err))
        return false;
    if (!trigger->job_id && caller_is_kept_from(call, PRIVATE_NODES))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the site keeps the states of its nodes private");
    const struct job *job = job_find(call->controller, trigger->job_id);
    if (trigger->job_id && (!job || !caller_may_see(call, job)))
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    return true;
}

static bool is_alike(const Trigger *a, const Trigger *b)
{
    return a->uid == b->uid && a->events == b->events && a->job_id == b->job_id && a->offset_s == b->offset_s &&
           a->permanent == b->permanent && streq(a->program, b->program) && (a->job_id || streq(a->nodes, b->nodes));
}

static bool has_room(const struct controller *controller, const Trigger *wanted, struct error *err)
{
    const Triggers *all = triggers_all(controller);
    size_t own = 0, of_users = 0;
    for (size_t i = 0; i < all->n_list; i++) {
        if (is_set(all->list[i]) && is_alike(all->list[i], wanted))
            return FAIL(err, "Duplicate event trigger");
        own += all->list[i]->uid == wanted->uid;
        of_users += !uid_runs_cluster(controller, all->list[i]->uid);
    }
    bool is_site =
        uid_runs_cluster(controller, wanted->uid) || streq(wanted->user, controller->cluster->settings.slurm_user);
    if (all->n_list < MAX_TRIGGERS && (is_site || (own < MAX_OF_A_USER && of_users < MAX_OF_ALL_USERS)))
        return true;
    return FAIL_HINTED(err, "Resource temporarily unavailable",
                       "there can be %d triggers: %d of all users but root and SlurmUser, and %d of each", MAX_TRIGGERS,
                       MAX_OF_ALL_USERS, MAX_OF_A_USER);
}

bool handle_set_trigger(const struct call *call)
{
    struct controller *controller = call->controller;
    Triggers *all = triggers_all(controller);
    const Trigger *asked = call->message->set_trigger;
    const struct job *job = job_find(controller, asked->job_id);
    Trigger wanted = TRIGGER__INIT;
    wanted.id = all->last_id + 1;
    wanted.uid = call->caller->uid;
    wanted.user = (char *)caller_name(call);
    wanted.events = asked->events;
    wanted.job_id = asked->job_id;
    wanted.nodes = job ? "" : asked->nodes;
    wanted.offset_s = asked->offset_s;
    wanted.program = asked->program;
    wanted.permanent = asked->permanent;
    if (job && job_has_ended(job->record) && !trigger_awaits_array(job))
        return FAIL_CODE(call->err, ERR_ALREADY_DONE);
    if (!call_names_are_known(call, call->err) || !has_room(controller, &wanted, call->err))
        return false;
    Trigger *trigger = record_clone(&wanted);
    if (job)
        trigger_follow_job(trigger, job);
    RECORD_APPEND(all, list, trigger);
    all->last_id = trigger->id;
    record_set_text(&all->leader, controller->io->origin);
    triggers_store(controller);
    deadline_bring_forward(controller, DUE_TRIGGERS, now_s(controller) + 1);
    call_done(call, "");
    return true;
}

bool validate_clear_triggers(const struct call *call)
{
    const ClearTriggers *which = call->message->clear_triggers;
    return which->id || which->job_id || which->owner_case || FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
}

static bool is_named(const ClearTriggers *which, const Trigger *trigger)
{
    return (!which->id || which->id == trigger->id) && (!which->job_id || which->job_id == trigger->job_id) &&
           (!which->owner_case || which->uid == trigger->uid);
}

bool handle_clear_triggers(const struct call *call)
{
    struct controller *controller = call->controller;
    const Triggers *all = triggers_all(controller);
    bool clears_any = !call->caller->is_demoted && uid_runs_cluster(controller, call->caller->uid);
    size_t before = all->n_list, refused = 0;
    for (size_t i = before; i--;) {
        if (!is_named(call->message->clear_triggers, all->list[i]))
            continue;
        if (clears_any || all->list[i]->uid == call->caller->uid)
            trigger_remove(controller, i);
        else
            refused++;
    }
    if (all->n_list == before && refused)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only root and the user who set a trigger can clear it");
    if (all->n_list == before)
        return REFUSE(call->err, ERR_NO_TRIGGER, "there is no such trigger");
    triggers_store(controller);
    call_done(call, "");
    return true;
}

bool handle_list_triggers(const struct call *call)
{
    SCOPED(arena, arena);
    const Triggers *all = triggers_all(call->controller);
    Triggers shown = TRIGGERS__INIT;
    bool hides_jobs = caller_is_kept_from(call, PRIVATE_JOBS), hides_nodes = caller_is_kept_from(call, PRIVATE_NODES);
    shown.list = ARENA_NEW(&arena, Trigger *, all->n_list);
    for (size_t i = 0; i < all->n_list; i++) {
        Trigger *trigger = arena_copy(&arena, all->list[i], sizeof(Trigger));
        trigger->argument = "";
        if (trigger->job_id)
            trigger->nodes = "";
        bool is_private = trigger->job_id ? hides_jobs : hides_nodes;
        if (is_set(trigger) && (!is_private || trigger->uid == call->caller->uid))
            shown.list[shown.n_list++] = trigger;
    }
    call_answer(call, MESSAGE(TRIGGERS, triggers, &shown));
    return true;
}
