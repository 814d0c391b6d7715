#include "daemon/controller/jobs/dependency_text.h"

#include "daemon/controller/jobs/dependency_targets.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"

/* Each task of an array has a copy of its conditions. */
enum { MAX_CONDITIONS = 100000, MAX_CONDITIONS_IN_ALL = 1000000 };

void conditions_drop(Job *record)
{
    while (record->n_conditions)
        record_free(record->conditions[--record->n_conditions]);
}

/* Quicker than record_clone(), which packs and unpacks. */
static Condition *condition_copy(const Condition *condition)
{
    Condition *copy = record_new(&condition__descriptor);
    ProtobufCMessage base = copy->base;
    *copy = *condition;
    copy->base = base;
    copy->label = (char *)protobuf_c_empty_string;
    record_set_text(&copy->label, condition->label);
    return copy;
}

/* The reading of one --dependency. */
struct reading {
    struct controller *controller;
    Job *record;
    struct map texts;      /* the lists of tasks that have been read, as a set */
    struct map conditions; /* the first so many that the record has, as a set */
    uint32_t highest_id;
    bool has_one_met; /* a condition was left out, since nothing is known of its job */
    struct error *err;
};

static void reading_done(struct reading *reading)
{
    map_done(&reading->texts);
    map_done(&reading->conditions);
}

struct condition_key {
    uint32_t kind, job_id, delay_min, whole_array;
};

static struct condition_key key_of(const Condition *condition)
{
    return (struct condition_key){condition->kind, condition->job_id, condition->delay_min, condition->whole_array};
}

/* Ids mostly come in rising order, and then the set need not be made. */
static bool has_condition(struct reading *reading, const Condition *condition)
{
    if (condition->job_id > reading->highest_id)
        return false;
    while (reading->conditions.count < reading->record->n_conditions) {
        struct condition_key known = key_of(reading->record->conditions[reading->conditions.count]);
        map_put(&reading->conditions, &known, sizeof(known), reading);
    }
    struct condition_key key = key_of(condition);
    return map_get(&reading->conditions, &key, sizeof(key)) != NULL;
}

/* Leaves out one that the record has already. */
static bool keep_condition(struct reading *reading, const Condition *condition)
{
    if (has_condition(reading, condition))
        return true;
    if (reading->record->n_conditions == MAX_CONDITIONS)
        return REFUSE(reading->err, ERR_DEPENDENCY, "a job can depend on at most %d others", MAX_CONDITIONS);
    reading->highest_id = MAX(reading->highest_id, condition->job_id);
    RECORD_APPEND(reading->record, conditions, condition_copy(condition));
    return true;
}

static const char *id_in(struct arena *arena, const char *text)
{
    size_t size = strcspn(text, "+(");
    return text[size] ? arena_copy(arena, text, size) : text;
}

/* Notes that it has been, since a short list of tasks may take long to go through. */
static bool has_been_read(struct reading *reading, Condition__Kind kind, const char *text)
{
    SCOPED(buf, key);
    buf_printf(&key, "%d:%s", kind, text);
    if (map_get_text(&reading->texts, key.data))
        return true;
    map_put_text(&reading->texts, key.data, reading);
    return false;
}

/* As in Slurm, a job of which nothing is known is taken to have ended long ago, but not in any one way. */
static bool is_met_by_unknown_job(Condition__Kind kind)
{
    return kind != CONDITION__KIND__afterok && kind != CONDITION__KIND__afternotok;
}

static bool add_condition(struct reading *reading, Condition__Kind kind, const char *text)
{
    SCOPED(arena, arena);
    struct targets targets;
    JobRef ref;
    Condition condition = CONDITION__INIT;
    const char *plus = strchr(text, '+');
    const char *id = id_in(&arena, text);
    if (strchr(id, '_') && has_been_read(reading, kind, text))
        return true;
    if (!job_ref_parse(&arena, id, &ref) || ref.part_case ||
        (plus && (kind != CONDITION__KIND__after || !parse_u32(plus + 1, &condition.delay_min))))
        return REFUSE(reading->err, ERR_DEPENDENCY, "\"%s\" is not a job id", text);
    enum targets_state state = targets_find(reading->controller, ref.id, true, &targets, reading->err);
    if (state == TARGETS_BEING_READ) /* conditions_have_targets() has read the text otherwise */
        return REFUSE(reading->err, ERR_DEPENDENCY, "\"%s\" is not a job id", text);
    if (state == TARGETS_UNREADABLE)
        return false;
    if (!targets.count && is_met_by_unknown_job(kind)) {
        reading->has_one_met = true;
        return true;
    }
    for (size_t i = 0; i < MAX(ref.n_tasks, 1); i++) {
        const Job *target = NULL;
        if (ref.n_tasks)
            target = targets_find_task(&targets, ref.tasks[i]);
        else if (targets.count)
            target = target_at(&targets, 0);
        if (!target)
            return REFUSE(reading->err, ERR_DEPENDENCY, "there is no job %s", id);
        condition.kind = kind;
        condition.job_id = target->id;
        condition.whole_array = !ref.n_tasks && target->array_id == ref.id;
        if (condition.whole_array && target->adopted && targets.live && !job_has_script(targets.live))
            return REFUSE(reading->err, ERR_DEPENDENCY,
                          "array %s is not whole since the cluster was restored; name each task by its own job id, and "
                          "the first as %u_%u",
                          id, target->id, target->array_task);
        if (ref.n_tasks)
            condition.label = arena_printf(&arena, "%u_%u", ref.id, ref.tasks[i]);
        if (ref.n_tasks && targets.past)
            past_job_keep_task(reading->controller, target);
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

/* Appends the jobs in memory that a condition of `waiter` is about, unless `seen` has had them. One that is about a
 * component is about them all, since they start together. */
static void list_awaited(struct controller *controller, const Job *waiter, const Condition *condition, struct map *seen,
                         struct job_records *awaited)
{
    struct targets targets = {.live = job_find(controller, condition->job_id), .count = 1};
    if (!targets.live)
        return;
    targets.live = job_leader(targets.live);
    if (condition->whole_array || targets.live->record->het_id)
        targets.count = targets.live->submission->count;
    const Job *twin = targets_find_twin(waiter, condition, &targets);
    uint32_t key[] = {twin ? twin->id : targets.live->record->id, !twin && condition->whole_array};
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

/* It takes each word for an id that looks like one, and leaves it to conditions_parse() to find fault. */
bool conditions_have_targets(const struct call *call, const char *text)
{
    SCOPED(arena, arena);
    SCOPED(words, words);
    bool has_all = true;
    text_split(&arena, streq(text, "0") ? "" : text, ",?:", &words);
    VEC_EACH (word, &words) {
        JobRef ref;
        struct targets targets;
        if (job_ref_parse(&arena, id_in(&arena, *word), &ref) && !job_find(call->controller, ref.id) &&
            targets_find(call->controller, ref.id, true, &targets, call->err) == TARGETS_BEING_READ)
            has_all = false;
    }
    return has_all || past_jobs_await(call);
}

/* As in "afterok:12:$b" when the submission that was to set b has failed. The job must not run without that one. */
static bool has_empty_part(const char *text)
{
    const char *separators = ",?:";
    for (const char *at = text; *at; at++)
        if (strchr(separators, *at) && (at == text || !at[1] || strchr(separators, at[1])))
            return true;
    return false;
}

bool conditions_parse(struct controller *controller, const char *text, Job *record, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, clauses);
    SCOPED(reading, reading);
    reading = (struct reading){.controller = controller, .record = record, .err = err};
    conditions_drop(record);
    record->any_condition = strchr(text, '?') != NULL;
    if (record->any_condition && strchr(text, ','))
        return REFUSE(err, ERR_DEPENDENCY, "join conditions with \",\" or with \"?\", not both");
    if (has_empty_part(text))
        return REFUSE(err, ERR_DEPENDENCY, "a job id or a condition is missing before or after a separator");
    text_split(&arena, streq(text, "0") ? "" : text, ",?", &clauses);
    VEC_EACH (clause, &clauses)
        if (!add_clause(&reading, *clause))
            return false;
    if (record->any_condition && reading.has_one_met) {
        conditions_drop(record);
        record->any_condition = false;
    }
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
    conditions_drop(to);
    to->any_condition = from->any_condition;
    for (size_t i = 0; i < from->n_conditions; i++)
        RECORD_APPEND(to, conditions, condition_copy(from->conditions[i]));
}
