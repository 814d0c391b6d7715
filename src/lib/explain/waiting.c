#include "lib/explain/waiting.h"

#include "lib/explain/origins.h"
#include "lib/explain/outages.h"
#include "lib/explain/resources.h"
#include "lib/explain/rules.h"
#include "lib/explain/words.h"
#include "lib/sched/whatif.h"

/* Taking the jobs ahead away can bring others ahead. */
enum { MAX_ROUNDS = 3 };

/* Whether the job starts, or meets a reservation, once the jobs that have been named and those `ahead` are gone. If
 * not, adds those that are in its way to `ahead`. */
static bool starts_without(struct study *study, bool all, struct numbers *ahead)
{
    const struct inquiry *inquiry = study->inquiry;
    SCOPED(numbers, without);
    VEC_PUSH(&without, inquiry->id);
    VEC_EACH (id, &study->named)
        VEC_PUSH(&without, *id);
    VEC_EACH (id, ahead)
        VEC_PUSH(&without, *id);
    numbers_sort_unique(&without);
    struct whatif *whatif = whatif_new(inquiry->sched, &without);
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        sched_set_usable(whatif_sched(whatif), node, study->usable[node]);
        sched_set_gpus_out(whatif_sched(whatif), node, ~study->serving[node].gpus);
    }
    whatif_watch(whatif, inquiry->job, inquiry->shapes, inquiry->shape_count, study->shape, inquiry->priority,
                 inquiry->id);
    bool starts = whatif_run(whatif, inquiry->now);
    const struct sched_reservation *reservation = starts ? NULL : whatif_find_reservation(whatif, inquiry->now);
    if (reservation)
        explain_kept_out(inquiry, reservation, study->explanation);
    starts |= reservation != NULL;
    if (!starts)
        whatif_list_ahead(whatif, all, ahead);
    whatif_free(whatif);
    return starts;
}

static void study_queue(struct study *study, bool has_room)
{
    SCOPED(numbers, ahead);
    SCOPED(buf, text);
    for (size_t round = 1; round <= MAX_ROUNDS; round++)
        if (starts_without(study, round == MAX_ROUNDS, &ahead))
            break;
    numbers_sort_unique(&ahead);
    if (!ahead.count)
        return;
    bool is_plural = format_known_jobs(&text, study->inquiry, &ahead);
    const char *why_not_now = "";
    if (has_room && !study->cluster->settings.backfill)
        why_not_now = "; there is room, but with SchedulerType=sched/builtin no job goes ahead of its turn";
    else if (has_room)
        why_not_now = "; what is free is set aside, and it would still be running when that is needed";
    explain_blocker(study->explanation, "priority", &ahead, "%s %s ahead of it%s", text.data, is_plural ? "are" : "is",
                    why_not_now);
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
    const struct license_want *licenses = study.demand->request.licenses;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && licenses[i].count; i++)
        study_license(&study, &licenses[i]);
    bool could_start = explain_limits(inquiry, study.shape, &study.named, explanation);
    unsigned resources = study_resources(&study);
    if (could_start)
        study_queue(&study, explanation->n_blockers == before);
    study_victims(&study);
    if (inquiry->shape_count > 1)
        explain_detail(explanation, "this is about partition %s; it cannot start in its others either",
                       study.demand->partition->name);
    explain_origins(study.shape, inquiry->spec, resources, explanation);
}

void explain_start(const struct inquiry *inquiry, Explanation *explanation)
{
    SCOPED(buf, text);
    struct whatif *whatif = whatif_new(inquiry->sched, &(struct numbers){(uint32_t[]){inquiry->id}, 1});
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
