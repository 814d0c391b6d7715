#include "daemon/controller/tables/cohorts.h"

#include <assert.h>

struct cohorts {
    LIST_HEAD(, cohort) all;
    struct map by_key; /* those that are not stale */
    size_t stale;
};

void cohort_set_done(struct cohort_set *cohorts)
{
    VEC_FREE(cohorts);
}

struct cohorts *cohorts_new(void)
{
    return xcalloc(1, sizeof(struct cohorts));
}

void cohorts_free(struct cohorts *cohorts)
{
    assert(LIST_EMPTY(&cohorts->all));
    map_done(&cohorts->by_key);
    free(cohorts);
}

static struct cohort *cohort_new(const JobSpec *spec)
{
    struct cohort *cohort = xcalloc(1, sizeof(*cohort));
    job_spec__init(&cohort->sample);
    cohort->sample.user = arena_strdup(&cohort->arena, spec->user);
    cohort->sample.account = arena_strdup(&cohort->arena, spec->account);
    cohort->sample.qos = arena_strdup(&cohort->arena, spec->qos);
    cohort->sample.qos_choices = arena_strdup(&cohort->arena, spec->qos_choices);
    cohort->sample.partition = arena_strdup(&cohort->arena, spec->partition);
    cohort->sample.reservation = arena_strdup(&cohort->arena, spec->reservation);
    return cohort;
}

struct cohort *cohort_join(struct controller *controller, const JobSpec *spec)
{
    SCOPED(buf, key);
    struct cohorts *cohorts = controller->cohorts;
    const char *names[] = {spec->user, spec->account, spec->qos, spec->qos_choices, spec->partition, spec->reservation};
    bool names_features = *spec->constraint || *spec->prefer;
    bool takes_default_time = !spec->time_limit_min || spec->time_min_min;
    for (size_t i = 0; i < COUNT(names); i++)
        buf_add(&key, names[i], strlen(names[i]) + 1);
    buf_add(&key, (bool[]){names_features, takes_default_time}, 2 * sizeof(bool));
    buf_add(&key, &(bool){*spec->licenses}, sizeof(bool));

    struct cohort *cohort = map_get(&cohorts->by_key, key.data, key.size);
    if (!cohort) {
        cohort = cohort_new(spec);
        cohort->names_features = names_features;
        cohort->names_licenses = *spec->licenses;
        cohort->takes_default_time = takes_default_time;
        buf_add(&cohort->key, key.data, key.size);
        map_put(&cohorts->by_key, key.data, key.size, cohort);
        LIST_INSERT_HEAD(&cohorts->all, cohort, place);
    }
    cohort->longest_min = MAX(cohort->longest_min, spec->time_limit_min);
    cohort->users++;
    return cohort;
}

void cohort_leave(struct controller *controller, struct cohort *cohort)
{
    if (!cohort || --cohort->users)
        return;
    if (cohort->is_stale)
        controller->cohorts->stale--;
    else
        map_take(&controller->cohorts->by_key, cohort->key.data, cohort->key.size);
    LIST_REMOVE(cohort, place);
    VEC_FREE(&cohort->verdicts);
    buf_done(&cohort->key);
    arena_done(&cohort->arena);
    free(cohort);
}

void cohort_note_verdict(struct cohort *cohort, struct verdict verdict)
{
    VEC_EACH (known, &cohort->verdicts) {
        if (known->partition == verdict.partition && streq(known->qos, verdict.qos)) {
            assert(known->shut_out == verdict.shut_out);
            if (verdict.assoc_policy)
                known->assoc_policy = verdict.assoc_policy;
            return;
        }
    }
    verdict.qos = arena_strdup(&cohort->arena, verdict.qos);
    VEC_PUSH(&cohort->verdicts, verdict);
}

void cohorts_all(const struct controller *controller, struct cohort_set *cohorts)
{
    for (struct cohort *cohort = LIST_FIRST(&controller->cohorts->all); cohort; cohort = LIST_NEXT(cohort, place))
        VEC_PUSH(cohorts, cohort);
}

void cohort_make_stale(struct controller *controller, struct cohort *cohort)
{
    assert(!cohort->is_stale);
    map_take(&controller->cohorts->by_key, cohort->key.data, cohort->key.size);
    cohort->is_stale = true;
    controller->cohorts->stale++;
}

bool cohorts_have_stale(const struct controller *controller)
{
    return controller->cohorts->stale > 0;
}
