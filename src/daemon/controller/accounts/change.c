#include "daemon/controller/accounts/change.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/in_place.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/qos_choices.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/specs.h"
#include "lib/model/job_state.h"
#include "lib/policy/admission.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/policy/sacctmgr/transaction.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

static bool loses_association(const struct controller *controller, const struct tree *next, const JobSpec *spec,
                              const char *partition)
{
    const Association *place = policy_association(controller->policy, spec->user, spec->account, partition);
    return place && !tree_find(next, place->account, place->user, place->partition);
}

static bool loses_qos(const struct controller *controller, const struct tree *next, const JobSpec *spec)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    qos_choices_list(controller, spec, &arena, &names);
    VEC_EACH (name, &names)
        if (tree_qos(&controller->policy->tree, *name) && !tree_qos(next, *name))
            return true;
    return false;
}

static bool keeps_job(const struct controller *controller, const struct tree *next, const struct job *job,
                      struct error *err)
{
    const JobSpec *spec = job->spec->record;
    if (loses_association(controller, next, spec, job_partition(job->record, spec)))
        return FAIL_HINTED(err, "Job(s) active, cancel job(s) before remove", "job %u of %s is in account %s",
                           job->record->id, spec->user, spec->account);
    if (loses_qos(controller, next, spec))
        return FAIL_HINTED(err, "Job(s) active, cancel job(s) before remove", "job %u of %s has QOS %s",
                           job->record->id, spec->user, text_or(spec->qos_choices, spec->qos));
    return true;
}

/* Jobs are looked at only if a cohort would lose something, which may have none that waits. */
static bool keeps_waiting_jobs(const struct controller *controller, const struct tree *next, struct error *err)
{
    SCOPED(cohort_set, cohorts);
    SCOPED(map, losers);
    SCOPED(job_set, jobs);
    cohorts_all(controller, &cohorts);
    VEC_EACH (cohort, &cohorts) {
        const JobSpec *sample = &(*cohort)->sample;
        if (loses_association(controller, next, sample, sample->partition) || loses_qos(controller, next, sample))
            map_put(&losers, cohort, sizeof(void *), *cohort);
    }
    if (losers.count)
        jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs)
        if (map_get(&losers, &(*job)->spec->cohort, sizeof(void *)) && job_phase((*job)->record) == JOB_PENDING &&
            !keeps_job(controller, next, *job, err))
            return false;
    return true;
}

static bool keeps_jobs(const struct controller *controller, const struct tree *next, struct error *err)
{
    SCOPED(job_set, running);
    jobs_list_running(controller, &running);
    VEC_EACH (job, &running)
        if (!keeps_job(controller, next, *job, err))
            return false;
    return keeps_waiting_jobs(controller, next, err);
}

static void note_transaction(struct editor *editor, const AccountChange *change, Transactions *made)
{
    struct selection selection;
    struct error unused;
    selection_read(&editor->arena, change->entity, change->where, change->n_where, &selection, &unused);
    Transaction *transaction = made->list[made->n_list++] = transaction_describe(&editor->arena, change, &selection);
    transaction->id = ++editor->tree.record->last_transaction;
    transaction->time = editor->now;
    transaction->actor = (char *)editor->caller;
}

static bool apply_all(struct editor *editor, const ChangeAccounts *request, Transactions *made, struct error *err)
{
    made->list = ARENA_NEW(&editor->arena, Transaction *, request->n_changes);
    for (size_t i = 0; i < request->n_changes; i++) {
        size_t before = editor->changes;
        if (editor_apply(editor, request->changes[i], err)) {
            if (editor->changes > before)
                note_transaction(editor, request->changes[i], made);
            continue;
        }
        if (request->changes[i]->line)
            error_prefix(err, "line %u: ", request->changes[i]->line);
        return false;
    }
    return editor_finish(editor, err);
}

static void adopt(struct controller *controller, struct editor *editor, const Transactions *made)
{
    for (size_t i = 0; i < made->n_list; i++)
        batch_put_transaction(commit_batch(controller), made->list[i]);
    VEC_EACH (name, &editor->resets)
        policy_clear_meter(controller->policy, policy_meter(controller->policy, *name), now_exact_s(controller));
    batch_put_document(commit_batch(controller), editor->tree.record);
    scheduler_take_accounts(controller, editor->tree.record);
}

/* The changes are made to a copy, which replaces the accounts only if all of them hold. */
bool handle_change_accounts(const struct call *call)
{
    struct controller *controller = call->controller;
    const ChangeAccounts *request = call->message->change_accounts;
    SCOPED(editor, editor);
    editor = (struct editor){.cluster = controller->cluster, .level = caller_level(call), .now = now_s(controller)};
    editor.licenses_used = ARENA_NEW(&editor.arena, uint64_t, controller->cluster->licenses.count);
    for (size_t i = 0; i < controller->cluster->licenses.count; i++)
        editor.licenses_used[i] = sched_licenses_used(controller->sched, i);
    if (!editor.level && controller->cluster->settings.history.no_coordinators)
        editor.ignores_coordinators = true;
    editor.caller = arena_strdup(&editor.arena, caller_name(call));
    tree_index(&editor.tree, record_clone(controller->policy->tree.record));
    Transactions made = TRANSACTIONS__INIT;
    bool ok = apply_all(&editor, request, &made, call->err) && keeps_jobs(controller, &editor.tree, call->err);
    if (ok && editor.changes && !request->dry_run)
        adopt(controller, &editor, &made);
    else
        record_free(editor.tree.record);
    Done done = DONE__INIT;
    done.notes = (char *)buf_text(&editor.report);
    done.warnings = (char *)buf_text(&editor.warnings);
    done.count = (uint32_t)editor.changes;
    if (ok)
        call_answer_when_reshaped(call, MESSAGE(DONE, done, &done));
    return ok;
}
