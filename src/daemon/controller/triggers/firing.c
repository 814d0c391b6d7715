#include "daemon/controller/triggers/firing.h"

#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/triggers.h"
#include "daemon/controller/triggers/rights.h"
#include "lib/base/hostlist.h"
#include "lib/base/log.h"
#include "lib/model/node_lists.h"

/* The first two are as in Slurm. */
enum { INTERVAL_S = 15, PROGRAM_TIMEOUT_S = 300, IDLE_CHECK_S = 5 };
enum {
    NODE_EVENTS_MASK = TRIGGER_DOWN | TRIGGER_UP | TRIGGER_DRAINED | TRIGGER_DRAINING | TRIGGER_FAIL | TRIGGER_RESUME
};
enum {
    START_EVENTS = TRIGGER_PRIMARY_FAILURE | TRIGGER_PRIMARY_RESUMED | TRIGGER_PRIMARY_TOOK_CONTROL |
                   TRIGGER_BACKUP_RESUMED | TRIGGER_BACKUP_TOOK_CONTROL
};

struct round {
    struct controller *controller;
    int64_t now, next;
    uint32_t events;   /* of the cluster and of any node */
    bool takes_events; /* or they are being kept */
    bool checks_idleness;
    bool has_changed; /* the record */
    bool has_used_up_one;
};

bool trigger_follow_job(Trigger *trigger, const struct job *job)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    if (!(trigger->events & NODE_EVENTS_MASK))
        return false;
    if (job->run)
        job_node_names(job->record, &names);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
    if (streq(trigger->nodes, buf_text(&list)))
        return false;
    record_set_text(&trigger->nodes, buf_text(&list));
    return true;
}

bool trigger_awaits_array(const struct job *job)
{
    return job->record->array_id == job->record->id && job->submission->unfinished;
}

/* The first that the config names; or any, if it names none. */
static bool is_primary(const struct controller *controller, const char *origin)
{
    SCOPED(arena, arena);
    const char *names = controller->cluster->settings.network.controller_names;
    return !strchr(names, ',') || hostnames_match(arena_copy(&arena, names, strcspn(names, ",")),
                                                  arena_copy(&arena, origin, strcspn(origin, ":")));
}

void triggers_note_start(struct controller *controller)
{
    Triggers *all = triggers_all(controller);
    const char *origin = controller->io->origin;
    if (!triggers_listen(controller))
        return;
    bool is_first = is_primary(controller, origin);
    uint32_t events = is_first ? TRIGGER_PRIMARY_RESUMED : TRIGGER_BACKUP_RESUMED;
    if (!streq(all->leader, origin) && is_first)
        events |= TRIGGER_PRIMARY_TOOK_CONTROL;
    else if (!streq(all->leader, origin))
        events = TRIGGER_BACKUP_TOOK_CONTROL | (is_primary(controller, all->leader) ? TRIGGER_PRIMARY_FAILURE : 0);
    record_set_text(&all->leader, origin);
    triggers_note(controller, events);
}

void triggers_note_store_failure(struct controller *controller)
{
    triggers_all(controller)->events &= ~(uint32_t)START_EVENTS;
    triggers_note(controller, TRIGGER_DATABASE_FAILURE | TRIGGER_DATABASE_RESUMED);
}

static void look_again(struct round *round, int64_t time)
{
    round->next = MIN(round->next, time);
}

static void arm(struct round *round, Trigger *trigger, int64_t due, const char *argument)
{
    if (!trigger->due)
        trigger->due = due;
    record_set_text(&trigger->argument, argument);
    round->has_changed = true;
    round->has_used_up_one |= !trigger->permanent && !trigger->job_id;
}

static bool is_idle_for(const struct round *round, const struct live_node *node, int32_t span_s)
{
    return !node->jobs.count && node_power(round->controller, node) == POWER__ON &&
           node_state_of(round->controller, node).down == NODE_UP && node->agent &&
           round->now - node->idle_since >= span_s;
}

/* Appends the names of the trigger's nodes that have had one of the `events`, in the cluster's order. */
static void find_nodes(const struct round *round, const Trigger *trigger, uint32_t events, struct words *names)
{
    SCOPED(numbers, nodes);
    struct error unused; /* a node may have been taken out of the config since */
    node_list_read(round->controller->cluster, trigger->job_id ? trigger->nodes : text_or(trigger->nodes, "ALL"),
                   &nodes, &unused);
    numbers_sort_unique(&nodes);
    VEC_EACH (index, &nodes) {
        const struct live_node *node = node_at(round->controller, *index);
        if (events == TRIGGER_IDLE ? is_idle_for(round, node, trigger->offset_s) : node->status->new_events & events)
            VEC_PUSH(names, node->status->name);
    }
}

/* A permanent trigger that is waiting out its offset gathers the nodes of further events. */
static void arm_for_nodes(struct round *round, Trigger *trigger, int64_t due, struct words *names)
{
    SCOPED(arena, arena);
    SCOPED(words, distinct);
    SCOPED(buf, list);
    struct error unused;
    if (!names->count)
        return;
    if (trigger->job_id) {
        arm(round, trigger, due, arena_printf(&arena, "%u", trigger->job_id));
        return;
    }
    if (trigger->due)
        hostlist_expand(&arena, trigger->argument, names, &unused);
    hostlist_sort(names);
    VEC_EACH (name, names)
        if (name == names->items || !streq(*name, name[-1]))
            VEC_PUSH(&distinct, *name);
    hostlist_fold(&list, distinct.items, distinct.count, FOLD_FOR_PROGRAMS);
    arm(round, trigger, due, buf_text(&list));
}

static void match_events(struct round *round, Trigger *trigger)
{
    SCOPED(words, names);
    uint32_t events = trigger->events & round->events;
    int64_t due = round->now + MAX(0, trigger->offset_s);
    if (events & NODE_EVENTS_MASK)
        find_nodes(round, trigger, events & NODE_EVENTS_MASK, &names);
    arm_for_nodes(round, trigger, due, &names);
    events &= ~(uint32_t)NODE_EVENTS_MASK;
    if (events && !trigger->due && !trigger->job_id)
        arm(round, trigger, due, keyword_name(&trigger_event_words, events & -events));
}

/* It takes time for every node, so it is not done in each round. */
static void match_idleness(struct round *round, Trigger *trigger)
{
    SCOPED(words, names);
    look_again(round, round->now - round->now % IDLE_CHECK_S + IDLE_CHECK_S);
    if (!round->checks_idleness || llabs(round->now - trigger->fired_at) < INTERVAL_S)
        return;
    find_nodes(round, trigger, TRIGGER_IDLE, &names);
    arm_for_nodes(round, trigger, round->now, &names);
}

/* Returns whether there can be more for the trigger to wait for. */
static bool match_job(struct round *round, Trigger *trigger)
{
    SCOPED(arena, arena);
    const struct job *job = job_find(round->controller, trigger->job_id);
    const Job *record = job ? job->record : NULL;
    bool is_over = !job || (job_is_over(record) && !trigger_awaits_array(job));
    int64_t due = 0;
    if (is_over && trigger->events & TRIGGER_FINI)
        due = round->now + MAX(0, trigger->offset_s);
    if (job && trigger->events & TRIGGER_TIME) {
        int64_t time = job_end_time(record) + trigger->offset_s;
        bool is_timed = job_shown_state(record) == JOB_STATE__RUNNING && job_end_time(record);
        if ((is_timed && time <= round->now) || record->state == JOB_STATE__TIMEOUT)
            due = MAX(time, round->now);
    }
    if (due && !trigger->due) {
        trigger->permanent = false; /* neither can happen twice */
        arm(round, trigger, due, arena_printf(&arena, "%u", trigger->job_id));
    }
    if (round->takes_events && job && trigger_follow_job(trigger, job))
        round->has_changed = true;
    look_again(round, round->now + 1);
    return !is_over || !round->takes_events;
}

static void run_program(struct round *round, Trigger *trigger)
{
    SCOPED(arena, arena);
    SCOPED(words, words);
    struct error err;
    trigger->due = 0;
    trigger->fired_at = round->now;
    round->has_changed = true;
    if (!user_may_have_triggers(round->controller, trigger->uid, trigger->user, &err)) {
        log_refusal("trigger %u is not run: %s", trigger->id, err.hint);
        return;
    }
    text_split(&arena, trigger->program, " ", &words);
    VEC_PUSH(&words, trigger->argument);
    SiteProgram *program = trigger_add_program(round->controller, trigger);
    record_set_text(&program->title, arena_printf(&arena, "trigger %u", trigger->id));
    record_set_text(&program->path, words.items[0]);
    for (size_t i = 1; i < words.count; i++)
        RECORD_APPEND(program, arguments, xstrdup(words.items[i]));
    program->timeout_s = PROGRAM_TIMEOUT_S;
}

/* Returns whether the trigger stays. */
static bool advance(struct round *round, Trigger *trigger)
{
    bool stays = true;
    if (!trigger->due || trigger->permanent) {
        match_events(round, trigger);
        if (trigger->job_id)
            stays = match_job(round, trigger);
        else if (trigger->events & TRIGGER_IDLE && !trigger->due)
            match_idleness(round, trigger);
    }
    if (trigger->due > round->now) {
        look_again(round, trigger->due);
        return true;
    }
    if (!trigger->due)
        return stays;
    run_program(round, trigger);
    return stays && trigger->permanent;
}

static void gather_events(struct round *round)
{
    round->events = triggers_all(round->controller)->events;
    for (size_t i = 0; i < nodes_count(round->controller); i++)
        round->events |= node_at(round->controller, i)->status->new_events;
}

static void forget_events(struct round *round)
{
    Triggers *all = triggers_all(round->controller);
    round->has_changed |= all->events || all->resting_until;
    all->events = 0;
    all->resting_until = 0;
    for (size_t i = 0; round->events && i < nodes_count(round->controller); i++) {
        struct live_node *node = node_at(round->controller, i);
        if (node->status->new_events) {
            node->status->new_events = 0;
            node_store(round->controller, node);
        }
    }
}

int64_t triggers_fire(struct controller *controller)
{
    Triggers *all = triggers_all(controller);
    struct round round = {.controller = controller, .now = now_s(controller), .next = NEVER};
    round.takes_events = all->resting_until <= round.now || all->resting_until > round.now + INTERVAL_S;
    round.checks_idleness = triggers_begin_period(controller, round.now / IDLE_CHECK_S);
    if (round.takes_events)
        gather_events(&round);
    for (size_t i = 0; i < all->n_list; i++) {
        if (!advance(&round, all->list[i])) {
            trigger_remove(controller, i--);
            round.has_changed = true;
        }
    }
    if (round.takes_events)
        forget_events(&round);
    if (round.takes_events && round.has_used_up_one)
        all->resting_until = round.now + INTERVAL_S;
    if (round.has_changed)
        triggers_store(controller);
    return all->resting_until ? MIN(round.next, all->resting_until) : round.next;
}
