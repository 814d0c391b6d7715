/* --dependency. A job that waits is listed under the one job that must change before it could go on. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"
#include "lib/store/lookup.h"

/* Each task of an array has a copy of its conditions. */
enum { MAX_CONDITIONS = 100000, MAX_CONDITIONS_IN_ALL = 1000000 };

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

/* False if the store cannot be read. */
static bool find_targets(struct controller *controller, uint32_t id, bool whole_array, struct targets *targets,
                         struct error *err)
{
    targets->live = job_find(controller, id);
    if (!targets->live && !store_read_jobs(controller->io->store, id, &targets->arena, &targets->stored, err))
        return false;
    targets->count = targets->live ? targets->live->family->count : targets->stored.count;
    if (targets->count && !(whole_array && target_at(targets, 0)->array_id == id))
        targets->count = 1;
    return true;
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

/* With aftercorr, the one task that a task of an array waits for; else NULL. */
static const Job *find_twin(const Job *waiter, const Condition *condition, const struct targets *targets)
{
    if (condition->kind != CONDITION__KIND__aftercorr || !waiter->array_id)
        return NULL;
    return find_task(targets, waiter->array_task);
}

static void drop_conditions(Job *record)
{
    while (record->n_conditions)
        record_free(record->conditions[--record->n_conditions]);
}

/* The reading of one --dependency. */
struct reading {
    struct controller *controller;
    Job *record;
    struct map texts;      /* the clauses and ids that have been read, as a set */
    struct map conditions; /* what the record has, as a set */
    struct error *err;
};

static void reading_done(struct reading *reading)
{
    map_done(&reading->texts);
    map_done(&reading->conditions);
}

/* Leaves out one that the record has already. */
static bool keep_condition(struct reading *reading, const Condition *condition)
{
    uint32_t key[] = {condition->kind, condition->job_id, condition->delay_min, condition->whole_array};
    if (map_get(&reading->conditions, key, sizeof(key)))
        return true;
    if (reading->record->n_conditions == MAX_CONDITIONS)
        return REFUSE(reading->err, ERR_DEPENDENCY, "a job can depend on at most %d others", MAX_CONDITIONS);
    map_put(&reading->conditions, key, sizeof(key), reading);
    RECORD_APPEND(reading->record, conditions, record_clone(condition));
    return true;
}

static bool add_condition(struct reading *reading, Condition__Kind kind, const char *text)
{
    SCOPED(targets, targets);
    JobRef ref;
    Condition condition = CONDITION__INIT;
    const char *plus = strchr(text, '+'), *id = arena_copy(&targets.arena, text, strcspn(text, "+("));
    const char *key = arena_printf(&targets.arena, "%d:%s", kind, text);
    if (map_get_text(&reading->texts, key))
        return true;
    map_put_text(&reading->texts, key, reading);
    if (!job_ref_parse(&targets.arena, id, &ref) || ref.part_case ||
        (plus && (kind != CONDITION__KIND__after || !parse_u32(plus + 1, &condition.delay_min))))
        return REFUSE(reading->err, ERR_DEPENDENCY, "\"%s\" is not a job id", text);
    if (!find_targets(reading->controller, ref.id, true, &targets, reading->err))
        return false;
    for (size_t i = 0; i < MAX(ref.n_tasks, 1); i++) {
        const Job *target = ref.n_tasks     ? find_task(&targets, ref.tasks[i])
                            : targets.count ? target_at(&targets, 0)
                                            : NULL;
        if (!target)
            return REFUSE(reading->err, ERR_DEPENDENCY, "there is no job %s", id);
        condition.kind = kind;
        condition.job_id = target->id;
        condition.whole_array = !ref.n_tasks && target->array_id == ref.id;
        if (condition.whole_array && target->adopted && targets.live && !targets.live->family->payload_size)
            return REFUSE(reading->err, ERR_DEPENDENCY,
                          "array %s is not whole since the cluster was restored; name each task by its own job id, and "
                          "the first as %u_%u",
                          id, target->id, target->array_task);
        if (ref.n_tasks)
            condition.label = arena_printf(&targets.arena, "%u_%u", ref.id, ref.tasks[i]);
        if (!keep_condition(reading, &condition))
            return false;
    }
    return true;
}

static bool add_clause(struct reading *reading, const char *clause)
{
    SCOPED(arena, arena);
    SCOPED(words, parts);
    text_split(&arena, clause, ":", &parts);
    if (strcaseeq(clause, "singleton")) {
        Condition condition = CONDITION__INIT;
        condition.kind = CONDITION__KIND__singleton;
        return keep_condition(reading, &condition);
    }
    if (*clause >= '0' && *clause <= '9') /* a bare id */
        return add_condition(reading, CONDITION__KIND__afterany, clause);
    for (Condition__Kind kind = 0; parts.count > 1 && kind < CONDITION__KIND__singleton; kind++) {
        if (!strcaseeq(parts.items[0], record_enum_name(&condition__kind__descriptor, (int)kind)))
            continue;
        for (size_t i = 1; i < parts.count; i++)
            if (!add_condition(reading, kind, parts.items[i]))
                return false;
        return true;
    }
    return REFUSE(reading->err, ERR_DEPENDENCY,
                  "cannot read \"%s\"; write singleton, or after, afterany, afterok, afternotok or aftercorr with :JOB",
                  clause);
}

/* Appends the jobs in memory that a condition of `waiter` is about, unless `seen` has had them. */
static void list_awaited(struct controller *controller, const Job *waiter, const Condition *condition, struct map *seen,
                         struct job_records *awaited)
{
    struct targets targets = {.live = job_find(controller, condition->job_id), .count = 1};
    if (!targets.live)
        return;
    if (condition->whole_array)
        targets.count = targets.live->family->count;
    const Job *twin = find_twin(waiter, condition, &targets);
    uint32_t key[] = {twin ? twin->id : condition->job_id, !twin && condition->whole_array};
    if (map_get(seen, key, sizeof(key)))
        return;
    map_put(seen, key, sizeof(key), seen);
    for (size_t i = 0; i < (twin ? 1 : targets.count); i++)
        VEC_PUSH(awaited, twin ? twin : target_at(&targets, i));
}

bool conditions_are_circular(struct controller *controller, const Job *record)
{
    SCOPED(map, seen);
    SCOPED(job_records, todo);
    for (size_t i = 0; i < record->n_conditions; i++)
        list_awaited(controller, record, record->conditions[i], &seen, &todo);
    while (todo.count) {
        const Job *next = todo.items[--todo.count];
        if (next->id == record->id)
            return true;
        for (size_t i = 0; next->state == JOB_STATE__PENDING && i < next->n_conditions; i++)
            list_awaited(controller, next, next->conditions[i], &seen, &todo);
    }
    return false;
}

bool conditions_parse(struct controller *controller, const char *text, Job *record, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, clauses);
    SCOPED(reading, reading);
    reading = (struct reading){.controller = controller, .record = record, .err = err};
    drop_conditions(record);
    record->any_condition = strchr(text, '?') != NULL;
    if (record->any_condition && strchr(text, ','))
        return REFUSE(err, ERR_DEPENDENCY, "join conditions with \",\" or with \"?\", not both");
    text_split(&arena, streq(text, "0") ? "" : text, ",?", &clauses);
    VEC_EACH (clause, &clauses)
        if (!add_clause(&reading, *clause))
            return false;
    return true;
}

bool conditions_fit(const Job *record, size_t copies, struct error *err)
{
    if (record->n_conditions * copies > MAX_CONDITIONS_IN_ALL)
        return REFUSE(err, ERR_DEPENDENCY,
                      "%zu jobs with %zu conditions each are over the limit of %d in all; let one small job depend on "
                      "those, and these on it",
                      copies, record->n_conditions, MAX_CONDITIONS_IN_ALL);
    return true;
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

static enum finding check_delay(struct controller *controller, const Condition *condition, int64_t *wake)
{
    if (condition->due <= now_s(controller))
        return MET;
    *wake = MIN(*wake, condition->due);
    return UNMET;
}

static enum finding check_after(struct controller *controller, struct job *job, Condition *condition,
                                const struct targets *targets, int64_t *wake)
{
    int64_t latest = 0;
    for (size_t i = targets->count; i--;) {
        const Job *target = target_at(targets, i);
        if (target->state == JOB_STATE__PENDING)
            return wait_for(controller, job, target->id);
        latest = MAX(latest, target->start_time ? target->start_time : target->end_time);
    }
    int64_t due = targets->count ? latest + (int64_t)condition->delay_min * 60 : condition->due;
    if (due != condition->due)
        job_touch(controller, job);
    condition->due = due;
    return check_delay(controller, condition, wake);
}

static enum finding check(struct controller *controller, struct job *job, Condition *condition, int64_t *wake)
{
    if (condition->kind == CONDITION__KIND__singleton)
        return check_singleton(controller, job);
    SCOPED(targets, targets);
    struct error err;
    if (!find_targets(controller, condition->job_id, condition->whole_array, &targets, &err)) {
        log_refusal("job %u waits to have its dependency checked: %s", job->record->id, err.text);
        *wake = MIN(*wake, now_s(controller) + STORE_RETRY_S);
        return UNMET;
    }
    if (condition->kind == CONDITION__KIND__after)
        return check_after(controller, job, condition, &targets, wake);
    if (!targets.count) /* it has been purged, so it has ended, but nobody knows how */
        return condition->kind == CONDITION__KIND__afterany ? MET : FAILED;

    const Job *twin = find_twin(job->record, condition, &targets);
    bool all_ok = true;
    /* From the last, which is likely to end last, so that an array wakes this job only a few times. */
    for (size_t i = twin ? 1 : targets.count; i--;) {
        const Job *target = twin ? twin : target_at(&targets, i);
        if (!job_is_over(target))
            return wait_for(controller, job, target->id);
        all_ok &= target->state == JOB_STATE__COMPLETED;
    }
    if (condition->kind == CONDITION__KIND__afterany)
        return MET;
    if (condition->kind == CONDITION__KIND__afternotok)
        return all_ok ? FAILED : MET;
    return all_ok ? MET : FAILED;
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
