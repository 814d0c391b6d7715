#include "daemon/controller/jobs/qos_choices.h"

#include "daemon/controller/tables/specs.h"
#include "lib/model/record.h"
#include "lib/policy/admission.h"
#include "lib/sched/books/alloc.h"

/* Each costs a shape in each of the job's partitions. */
enum { MAX_QOS_CHOICES = 32 };

static uint32_t priority_of(const struct controller *controller, const char *name)
{
    const Qos *qos = tree_qos(&controller->policy->tree, name);
    return qos ? qos->priority : 0;
}

/* Of those with one priority, the first that was listed stays first. */
static void insert_by_priority(const struct controller *controller, struct words *names, const char *name)
{
    VEC_EACH (listed, names)
        if (strcaseeq(*listed, name))
            return;

    size_t at = names->count;
    VEC_PUSH(names, name);
    for (; at && priority_of(controller, names->items[at - 1]) < priority_of(controller, name); at--)
        names->items[at] = names->items[at - 1];
    names->items[at] = name;
}

void qos_choices_list(const struct controller *controller, const JobSpec *spec, struct arena *arena,
                      struct words *names)
{
    SCOPED(words, listed);
    if (*spec->qos_choices)
        text_split(arena, spec->qos_choices, ",", &listed);
    VEC_EACH (name, &listed)
        insert_by_priority(controller, names, *name);
    if (!listed.count)
        VEC_PUSH(names, spec->qos);
}

bool qos_choices_read(const struct controller *controller, JobSpec *spec, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    if (!strchr(spec->qos, ','))
        return true;
    if (!list_count(spec->qos) || list_count(spec->qos) > MAX_QOS_CHOICES)
        return REFUSE(err, ERR_INVALID_QOS, "--qos takes from 1 to %d names", MAX_QOS_CHOICES);

    record_set_text(&spec->qos_choices, spec->qos);
    qos_choices_list(controller, spec, &arena, &names);
    record_set_text(&spec->qos, names.items[0]);
    VEC_EACH (name, &names) {
        if (tree_qos(&controller->policy->tree, *name))
            continue;
        /* Admission refuses this name, unless the site has no accounts and takes it as a label. */
        record_set_text(&spec->qos, *name);
        record_set_text(&spec->qos_choices, "");
        break;
    }
    return true;
}

JobSpec spec_under_qos(const JobSpec *spec, const char *qos)
{
    JobSpec copy = *spec;
    copy.qos = (char *)qos;
    return copy;
}

bool qos_choices_are_admitted(const struct controller *controller, const JobSpec *spec,
                              const struct partition *partition, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    bool is_admitted = false;
    qos_choices_list(controller, spec, &arena, &names);
    VEC_EACH (name, &names) {
        JobSpec choice = spec_under_qos(spec, *name);
        Reason reason = policy_admits(controller->policy, &choice, partition, err);
        if (reason == REASON__InvalidQOS)
            return false;
        is_admitted |= reason == REASON__None;
    }
    return is_admitted;
}

void job_settle_qos(struct controller *controller, struct job *job)
{
    const Qos *qos = job->sched.alloc->assoc_policy->qos;
    if (!*job->spec->record->qos_choices)
        return;
    job->record->qos_id = qos->id;
    if (streq(job->spec->record->qos, qos->name))
        return;

    struct spec *spec = spec_new(record_clone(job->spec->record));
    record_set_text(&spec->record->qos, qos->name);
    spec->record->array_throttle = job->submission->throttle;
    spec_store(controller, spec);
    spec_put(controller, job->spec);
    job->spec = spec;
}
