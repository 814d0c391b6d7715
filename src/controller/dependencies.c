/* --dependency. A job that waits is listed under the one job that must change before it could go on. */
#include "controller/internal.h"

#define BAD_DEPENDENCY "Job dependency problem"

enum { MOST_CONDITIONS = 100000 };

enum finding { MET, UNMET, FAILED };

/* The jobs that a condition is about: in memory, or from the store once they have been purged. */
struct targets {
    struct arena arena;
    struct job *live;
    struct job_records stored;
    size_t count;
};

static void targets_done(struct targets *targets)
{
    VEC_FREE(&targets->stored);
    arena_done(&targets->arena);
}

static const Job *target_at(const struct targets *targets, size_t index)
{
    return targets->live ? targets->live[index].record : targets->stored.items[index];
}

static void find_targets(struct controller *controller, uint32_t id, bool whole_array, struct targets *targets)
{
    targets->live = job_find(controller, id);
    if (!targets->live)
        store_read_jobs(controller->io->store, id, &targets->arena, &targets->stored);
    targets->count = targets->live ? targets->live->family->count : targets->stored.count;
    if (targets->count && !(whole_array && target_at(targets, 0)->array_id == id))
        targets->count = 1;
}

/* The task of an array with this index, or NULL. */
static const Job *find_task(const struct targets *targets, uint32_t task)
{
    for (size_t low = 0, high = targets->count; low < high;) {
        size_t middle = (low + high) / 2;
        const Job *record = target_at(targets, middle);
        if (record->array_id && record->array_task == task)
            return record;
        if (record->array_task < task)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static void drop_conditions(Job *record)
{
    while (record->n_conditions)
        record_free(record->conditions[--record->n_conditions]);
}

static bool add_condition(struct controller *controller, Condition__Kind kind, const char *text, Job *record,
                          struct error *err)
{
    SCOPED(targets, targets);
    JobRef ref;
    uint32_t delay = 0;
    const char *plus = strchr(text, '+'), *id = arena_copy(&targets.arena, text, strcspn(text, "+("));
    if (!job_ref_parse(&targets.arena, id, &ref) || ref.part_case ||
        (plus && (kind != CONDITION__KIND__after || !parse_u32(plus + 1, &delay))))
        return REFUSE(err, BAD_DEPENDENCY, "\"%s\" is not a job id", text);
    find_targets(controller, ref.id, true, &targets);
    for (size_t i = 0; i < MAX(ref.n_tasks, 1); i++) {
        const Job *target = ref.n_tasks     ? find_task(&targets, ref.tasks[i])
                            : targets.count ? target_at(&targets, 0)
                                            : NULL;
        if (!target || record->n_conditions == MOST_CONDITIONS)
            return REFUSE(err, BAD_DEPENDENCY, target ? "there are too many conditions at %s" : "there is no job %s",
                          id);
        Condition *condition = record_new(&condition__descriptor);
        RECORD_APPEND(record, conditions, condition);
        condition->kind = kind;
        condition->job_id = target->id;
        condition->delay_min = delay;
        condition->whole_array = !ref.n_tasks && target->array_id == ref.id;
        if (ref.n_tasks)
            record_set_text(&condition->label, arena_printf(&targets.arena, "%u_%u", ref.id, ref.tasks[i]));
    }
    return true;
}

static bool add_clause(struct controller *controller, const char *clause, Job *record, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, parts);
    text_split(&arena, clause, ":", &parts);
    if (strcaseeq(clause, "singleton")) {
        Condition *condition = record_new(&condition__descriptor);
        condition->kind = CONDITION__KIND__singleton;
        RECORD_APPEND(record, conditions, condition);
        return true;
    }
    if (*clause >= '0' && *clause <= '9') /* a bare id */
        return add_condition(controller, CONDITION__KIND__afterany, clause, record, err);
    for (Condition__Kind kind = 0; parts.count > 1 && kind < CONDITION__KIND__singleton; kind++) {
        if (!strcaseeq(parts.items[0], record_enum_name(&condition__kind__descriptor, (int)kind)))
            continue;
        for (size_t i = 1; i < parts.count; i++)
            if (!add_condition(controller, kind, parts.items[i], record, err))
                return false;
        return true;
    }
    return REFUSE(err, BAD_DEPENDENCY,
                  "cannot read \"%s\"; write singleton, or after, afterany, afterok, afternotok or aftercorr with :JOB",
                  clause);
}

/* Follows what the conditions wait for, looking for the job itself. */
static bool leads_back(struct controller *controller, const Job *record)
{
    SCOPED(map, seen);
    struct job_records todo = {0};
    bool found = false;
    VEC_PUSH(&todo, record);
    while (todo.count && !found) {
        const Job *from = todo.items[--todo.count];
        for (size_t i = 0; i < from->n_conditions; i++) {
            const Condition *condition = from->conditions[i];
            struct job *target = job_find(controller, condition->job_id);
            found |=
                condition->job_id == record->id || (condition->whole_array && condition->job_id == record->array_id);
            if (target && !map_get(&seen, &condition->job_id, sizeof(uint32_t))) {
                map_put(&seen, &condition->job_id, sizeof(uint32_t), target);
                VEC_PUSH(&todo, target->record);
            }
        }
    }
    VEC_FREE(&todo);
    return found;
}

bool conditions_parse(struct controller *controller, const char *text, Job *record, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, clauses);
    drop_conditions(record);
    record->any_condition = strchr(text, '?') != NULL;
    if (record->any_condition && strchr(text, ','))
        return REFUSE(err, BAD_DEPENDENCY, "join conditions with \",\" or with \"?\", not both");
    text_split(&arena, streq(text, "0") ? "" : text, ",?", &clauses);
    VEC_EACH (clause, &clauses)
        if (!add_clause(controller, *clause, record, err))
            return false;
    return !record->id || !leads_back(controller, record) || FAIL(err, "Circular job dependency");
}

void conditions_copy(Job *to, const Job *from)
{
    drop_conditions(to);
    to->any_condition = from->any_condition;
    for (size_t i = 0; i < from->n_conditions; i++)
        RECORD_APPEND(to, conditions, record_clone(from->conditions[i]));
}

static enum finding wait_for(struct controller *controller, const struct job *job, uint32_t id)
{
    struct numbers *waiting = map_get(&controller->dependents, &id, sizeof(id));
    if (!waiting)
        map_put(&controller->dependents, &id, sizeof(id), waiting = xcalloc(1, sizeof(*waiting)));
    if (!waiting->count || waiting->items[waiting->count - 1] != job->record->id)
        VEC_PUSH(waiting, job->record->id);
    return UNMET;
}

bool singleton_waits_for(const struct job *job, const struct job *other)
{
    const JobSpec *spec = job->spec->record;
    return (other->run || (other->record->id < job->record->id && !job_is_over(other->record))) &&
           other->spec->record->uid == spec->uid && streq(other->spec->record->name, spec->name);
}

static enum finding check_singleton(struct controller *controller, const struct job *job)
{
    for (size_t i = controller->families.count; i--;) {
        const struct family *family = controller->families.items[i].family;
        for (uint32_t j = family && family->unfinished ? family->count : 0; j--;) {
            const struct job *other = &family->jobs[j];
            if (singleton_waits_for(job, other))
                return wait_for(controller, job, other->record->id);
        }
    }
    return MET;
}

static enum finding check_after(struct controller *controller, const struct job *job, const Condition *condition,
                                const struct targets *targets, int64_t *wake)
{
    int64_t latest = 0;
    for (size_t i = targets->count; i--;) {
        const Job *target = target_at(targets, i);
        if (target->state == JOB_STATE__PENDING)
            return wait_for(controller, job, target->id);
        latest = MAX(latest, target->start_time ? target->start_time : target->end_time);
    }
    int64_t due = latest + (int64_t)condition->delay_min * 60;
    if (due <= now_s(controller))
        return MET;
    *wake = MIN(*wake, due);
    return UNMET;
}

static enum finding check(struct controller *controller, const struct job *job, const Condition *condition,
                          int64_t *wake)
{
    if (condition->kind == CONDITION__KIND__singleton)
        return check_singleton(controller, job);
    SCOPED(targets, targets);
    find_targets(controller, condition->job_id, condition->whole_array, &targets);
    if (condition->kind == CONDITION__KIND__after)
        return check_after(controller, job, condition, &targets, wake);

    const Job *twin = condition->kind == CONDITION__KIND__aftercorr && job->record->array_id
                          ? find_task(&targets, job->record->array_task)
                          : NULL;
    bool all_ok = targets.count;
    /* From the last, which is likely to end last, so that an array wakes this job only a few times. */
    for (size_t i = twin ? 1 : targets.count; i--;) {
        const Job *target = twin ? twin : target_at(&targets, i);
        if (!job_is_over(target))
            return wait_for(controller, job, target->id);
        all_ok &= target->state == JOB_STATE__COMPLETED;
    }
    return condition->kind == CONDITION__KIND__afterany || all_ok != (condition->kind == CONDITION__KIND__afternotok)
               ? MET
               : FAILED;
}

Reason conditions_check(struct controller *controller, struct job *job, int64_t *wake)
{
    Job *record = job->record;
    size_t count = record->n_conditions, failed = 0;
    record->n_conditions = 0;
    for (size_t i = 0; i < count; i++) {
        Condition *condition = record->conditions[i];
        enum finding verdict = condition->failed ? FAILED : check(controller, job, condition, wake);
        if (verdict == MET || condition->failed != (verdict == FAILED))
            job_touch(controller, job);
        condition->failed = verdict == FAILED;
        failed += condition->failed;
        if (verdict == MET)
            record_free(condition);
        else
            record->conditions[record->n_conditions++] = condition;
    }
    if (record->any_condition && record->n_conditions < count)
        drop_conditions(record);
    if (!record->n_conditions)
        return REASON__None;
    return failed >= (record->any_condition ? record->n_conditions : 1) ? REASON__DependencyNeverSatisfied
                                                                        : REASON__Dependency;
}

static void free_numbers(void *numbers)
{
    numbers_done(numbers);
    free(numbers);
}

void dependents_wake(struct controller *controller, const struct job *job)
{
    struct numbers *waiting = map_take(&controller->dependents, &job->record->id, sizeof(uint32_t));
    if (!waiting)
        return;
    VEC_EACH (id, waiting) {
        struct job *dependent = job_find(controller, *id);
        if (dependent)
            job_review_soon(controller, dependent);
    }
    free_numbers(waiting);
}

void dependents_done(struct controller *controller)
{
    map_clear(&controller->dependents, free_numbers);
}
