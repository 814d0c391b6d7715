#include "lib/explain/waiting.h"

#include "lib/explain/components.h"
#include "lib/explain/neighbours.h"
#include "lib/explain/origins.h"
#include "lib/explain/outages.h"
#include "lib/explain/resources.h"
#include "lib/explain/rules.h"
#include "lib/explain/words.h"
#include "lib/sched/whatif.h"

/* Taking the jobs ahead away can bring others ahead. */
enum { MAX_ROUNDS = 3 };

/* The jobs that have been found ahead of the one that is studied. */
struct queue_study {
    struct whatif_omissions without; /* those, and the jobs that have been named */
    struct numbers ahead;
    bool has_more; /* than could be listed */
};

static void queue_study_done(struct queue_study *queue)
{
    whatif_omissions_done(&queue->without);
    numbers_done(&queue->ahead);
}

/* Adds the jobs that are in its way once those that have been left out are gone. Returns whether to look again: not if
 * the job then starts, or meets a reservation, or the search has gone as far as it may. */
static bool find_more_ahead(struct study *study, bool all, struct queue_study *queue)
{
    const struct inquiry *inquiry = study->inquiry;
    struct whatif *whatif = whatif_new(inquiry->sched, &queue->without);
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        sched_set_usable(whatif_sched(whatif), node, study->usable[node]);
        sched_set_gpus_out(whatif_sched(whatif), node, ~study->serving[node].gpus);
    }
    whatif_watch(whatif, inquiry->job, inquiry->shapes, inquiry->shape_count, study->shape, inquiry->priority,
                 inquiry->id);
    bool is_clear = whatif_run(whatif, inquiry->now);
    const struct sched_reservation *reservation = is_clear ? NULL : whatif_find_reservation(whatif, inquiry->now);
    if (reservation)
        explain_kept_out(inquiry, reservation, study->explanation);
    is_clear |= reservation != NULL;
    if (!is_clear)
        queue->has_more = !whatif_list_ahead(whatif, all, &queue->without, &queue->ahead);
    bool looks_again = !is_clear && !queue->has_more && !whatif_has_given_up(whatif);
    whatif_free(whatif);
    return looks_again;
}

static void study_queue(struct study *study, bool has_room)
{
    SCOPED(queue_study, queue);
    SCOPED(buf, text);
    whatif_omit_waiting(&queue.without, study->inquiry->job);
    VEC_EACH (id, &study->named)
        VEC_PUSH(&queue.without.running, *id);
    numbers_sort_unique(&queue.without.running);
    for (size_t round = 1; round <= MAX_ROUNDS; round++)
        if (!find_more_ahead(study, round == MAX_ROUNDS, &queue))
            break;
    numbers_sort_unique(&queue.ahead);
    if (!queue.ahead.count)
        return;

    bool is_plural = format_known_jobs(&text, study->inquiry, &queue.ahead);
    const char *why_not_now = "";
    if (has_room && !study->cluster->settings.backfill)
        why_not_now = "; there is room, but with SchedulerType=sched/builtin no job goes ahead of its turn";
    else if (has_room)
        why_not_now = "; what is free is set aside, and it would still be running when that is needed";
    explain_blocker(study->explanation, "priority", &queue.ahead, "%s%s %s ahead of it%s",
                    queue.has_more ? "at least " : "", text.data, is_plural ? "are" : "is", why_not_now);
}

static void study_victims(const struct study *study)
{
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    JobInfo info;
    VEC_EACH (id, &study->named)
        if (study->inquiry->find_job(study->inquiry->context, *id, &info) &&
            info.job->preempted_by == study->inquiry->id)
            VEC_PUSH(&ids, *id);
    numbers_sort_unique(&ids);
    bool is_plural = format_known_jobs(&text, study->inquiry, &ids);
    if (ids.count)
        explain_detail(study->explanation, "it has preempted %s, and starts once %s gone", text.data,
                       is_plural ? "they have" : "that has");
}

void explain_waiting(const struct inquiry *inquiry, Explanation *explanation)
{
    SCOPED(study, study);
    size_t before = explanation->n_blockers;
    study_begin(&study, inquiry, explanation);
    study_outages(&study);
    if (shape_het(study.shape)) {
        if (study_components(&study))
            study_queue(&study, explanation->n_blockers == before);
        study_victims(&study);
        return;
    }
    const struct license_want *licenses = study.demand->request.licenses;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && licenses[i].count; i++)
        study_license(&study, &licenses[i]);
    study_channels(&study);
    bool could_start = explain_limits(inquiry, study.shape, &study.named, explanation);
    unsigned resources = study_resources(&study);
    study_neighbours(&study);
    if (could_start)
        study_queue(&study, explanation->n_blockers == before);
    study_victims(&study);
    if (inquiry->shape_count > 1 && *inquiry->spec->qos_choices)
        explain_detail(explanation, "this is about partition %s under QOS %s; it cannot start under its others either",
                       study.demand->partition->name, shape_assoc_policy(study.shape)->qos->name);
    else if (inquiry->shape_count > 1)
        explain_detail(explanation, "this is about partition %s; it cannot start in its others either",
                       study.demand->partition->name);
    explain_origins(study.shape, inquiry->spec, resources, explanation);
}

void explain_start(const struct inquiry *inquiry, Explanation *explanation)
{
    SCOPED(buf, text);
    struct whatif *whatif = inquiry_without_job(inquiry);
    whatif_watch(whatif, inquiry->job, inquiry->shapes, inquiry->shape_count, NULL, inquiry->priority, inquiry->id);
    int64_t start = whatif_foresee(whatif, inquiry->now);
    size_t endless;
    sched_allocs(whatif_sched(whatif), &endless);
    whatif_free(whatif);

    explanation->expected_start = start == NEVER ? 0 : start;
    if (explanation->expected_start) {
        format_moment(&text, start, inquiry->now);
        explain_detail(explanation, "it should start at %s, or sooner if jobs end early", text.data);
    } else if (sched_why(inquiry->job) != REASON__ReqNodeNotAvail && start && !endless) {
        explain_detail(explanation, "it would not start even if every other job ended");
    } else if (sched_why(inquiry->job) != REASON__ReqNodeNotAvail) {
        explain_detail(explanation, "when it will start is not known: %s",
                       start ? "that depends on a job with no time limit" : "too many jobs come first");
    }
}
