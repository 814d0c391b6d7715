#include "daemon/controller/config/in_place.h"

#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/qos_choices.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/specs.h"
#include "lib/model/job_state.h"
#include "lib/policy/admission.h"
#include "lib/policy/resources.h"
#include "lib/sched/sched.h"

typedef bool cohort_test(const struct controller *controller, const struct cohort *cohort, const void *change);

static void make_stale_if(struct controller *controller, cohort_test *is_affected, const void *change)
{
    SCOPED(cohort_set, cohorts);
    cohorts_all(controller, &cohorts);
    VEC_EACH (cohort, &cohorts)
        if (!(*cohort)->is_stale && is_affected(controller, *cohort, change))
            cohort_make_stale(controller, *cohort);
}

/* ---- Running jobs ---- */

/* A job is uncharged at the price that it was charged at, so this comes before a change to that. */
static void end_all_charges(struct controller *controller)
{
    SCOPED(job_set, jobs);
    jobs_list_running(controller, &jobs);
    VEC_EACH (job, &jobs)
        job_end_charge(controller, *job, now_exact_s(controller));
}

static void put_under_new_rules(struct controller *controller, struct job *job)
{
    const struct partition *partition = cluster_find_partition(controller->cluster, job->record->partition);
    const struct assoc_policy *rules = policy_assoc_policy(controller->policy, job->spec->record, partition);
    bool is_to_be_charged = job_phase(job->record) == JOB_RUNNING;
    if (rules == job->sched.alloc->assoc_policy && (job->run->charged || !is_to_be_charged))
        return;
    job_end_charge(controller, job, now_exact_s(controller));
    sched_set_assoc_policy(controller->sched, &job->sched, rules);
    if (is_to_be_charged)
        job_begin_charge(controller, job, now_exact_s(controller));
    job_count_submitted(controller, job, true);
    deadline_bring_forward(controller, DUE_BUDGETS, 0);
}

/* ---- The accounts ---- */

static bool is_taken_otherwise(const struct controller *controller, const struct cohort *cohort,
                               UNUSED const void *change)
{
    struct error unused;
    VEC_EACH (verdict, &cohort->verdicts) {
        JobSpec sample = spec_under_qos(&cohort->sample, verdict->qos);
        if (policy_admits(controller->policy, &sample, verdict->partition, &unused) != verdict->shut_out)
            return true;
        if (verdict->assoc_policy &&
            verdict->assoc_policy != policy_find_assoc_policy(controller->policy, &sample, verdict->partition))
            return true;
    }
    return false;
}

static void update_policy(struct controller *controller, Accounts *accounts)
{
    SCOPED(job_set, running);
    policy_update(controller->policy, accounts);
    jobs_list_running(controller, &running);
    VEC_EACH (job, &running)
        put_under_new_rules(controller, *job);
    make_stale_if(controller, is_taken_otherwise, NULL);
    sched_renew_policy(controller->sched, now_exact_s(controller));
}

/* A reservation for an account is for those below it too. */
static bool names_a_reservation(const struct controller *controller, const struct cohort *cohort,
                                UNUSED const void *change)
{
    const Reservations *all = reservations_all(controller);
    for (size_t i = 0; i < all->n_list; i++)
        if (*all->list[i]->accounts &&
            (streq(all->list[i]->name, cohort->sample.reservation) || (all->list[i]->flags & RESERVATION_MAGNETIC)))
            return true;
    return false;
}

static bool names_licenses(UNUSED const struct controller *controller, const struct cohort *cohort,
                           UNUSED const void *change)
{
    return cohort->names_licenses;
}

void scheduler_take_accounts(struct controller *controller, Accounts *accounts)
{
    if (!cluster_has_resources(controller->cluster, accounts)) { /* the counters are numbered by the licences */
        scheduler_take_down(controller);
        policy_reset(controller->policy, controller->cluster, accounts);
        scheduler_set_up(controller);
        return;
    }
    if (cluster_withhold_resources(controller->cluster, accounts))
        make_stale_if(controller, names_licenses, NULL);
    update_policy(controller, accounts);
    make_stale_if(controller, names_a_reservation, NULL);
    reshape_stale_jobs(controller);
}

/* ---- Partitions ---- */

struct partition_change {
    const struct partition *before, *after;
};

static bool is_closed(const struct partition *partition)
{
    return partition->state == PARTITION_DOWN || partition->state == PARTITION_INACTIVE;
}

static bool defaults_are_equal(const struct job_defaults *a, const struct job_defaults *b)
{
    return a->mem_per_cpu == b->mem_per_cpu && a->mem_per_node == b->mem_per_node && a->mem_per_gpu == b->mem_per_gpu &&
           a->max_mem_per_cpu == b->max_mem_per_cpu && a->max_mem_per_node == b->max_mem_per_node &&
           a->cpus_per_gpu == b->cpus_per_gpu && streq(a->gpu_links, b->gpu_links) && a->gpu_sharing == b->gpu_sharing;
}

static bool share_alike(const struct partition *a, const struct partition *b)
{
    return a->is_exclusive == b->is_exclusive && a->is_exclusive_to_user == b->is_exclusive_to_user &&
           a->oversubscription == b->oversubscription && a->jobs_per_cpu == b->jobs_per_cpu &&
           a->max_cpus_per_node == b->max_cpus_per_node && a->max_cpus_per_socket == b->max_cpus_per_socket &&
           a->cpu_unit == b->cpu_unit && a->track_memory == b->track_memory;
}

/* In all that a shape follows from, but for times and the policy. */
static bool shape_jobs_alike(const struct partition *a, const struct partition *b)
{
    if (a->state != b->state && (is_closed(a) || is_closed(b)))
        return false;
    if (a->node_count != b->node_count ||
        (a->node_count && memcmp(a->nodes, b->nodes, a->node_count * sizeof(*a->nodes)) != 0))
        return false;
    return a->min_nodes == b->min_nodes && a->max_nodes == b->max_nodes && share_alike(a, b) &&
           a->least_loaded == b->least_loaded && defaults_are_equal(&a->defaults, &b->defaults) &&
           streq(a->billing_text, b->billing_text);
}

static bool is_shaped_otherwise(UNUSED const struct controller *controller, const struct cohort *cohort,
                                const void *change)
{
    const struct partition *before = ((const struct partition_change *)change)->before;
    const struct partition *after = ((const struct partition_change *)change)->after;
    if (!list_has(cohort->sample.partition, after->name))
        return false;
    if (cohort->takes_default_time && before->default_time_min != after->default_time_min)
        return true;
    if (before->max_time_min != after->max_time_min &&
        (cohort->takes_default_time || cohort->longest_min > MIN(before->max_time_min, after->max_time_min)))
        return true;
    return !shape_jobs_alike(before, after);
}

void scheduler_follow_partition(struct controller *controller, struct partition *partition,
                                const struct partition *before)
{
    if (!streq(before->billing_text, partition->billing_text)) {
        struct partition after = *partition;
        *partition = *before;
        end_all_charges(controller);
        *partition = after;
    }
    make_stale_if(controller, is_shaped_otherwise, &(struct partition_change){.before = before, .after = partition});
    deadline_bring_forward(controller, DUE_RESERVED_NODES, 0);
    update_policy(controller, NULL);
    reshape_stale_jobs(controller);
}

/* ---- Reservations ---- */

static bool names_reservation(UNUSED const struct controller *controller, const struct cohort *cohort, const void *name)
{
    return streq(cohort->sample.reservation, name);
}

void scheduler_follow_reservation(struct controller *controller, const char *name)
{
    const Reservation *reservation = reservation_find(controller, name);
    const struct sched_reservation *before = sched_find_reservation(controller->sched, name);
    if ((before && before->magnetic) || (reservation && (reservation->flags & RESERVATION_MAGNETIC)))
        make_stale_if(controller, names_reservation, "");
    if (reservation)
        scheduler_put_reservation(controller, reservation);
    else
        sched_end_reservation(controller->sched, name);
    make_stale_if(controller, names_reservation, name);
    reshape_stale_jobs(controller);
}

/* ---- Nodes ---- */

static bool names_features(UNUSED const struct controller *controller, const struct cohort *cohort,
                           UNUSED const void *change)
{
    return cohort->names_features;
}

void scheduler_follow_nodes(struct controller *controller, bool features_have_changed)
{
    sched_renew_nodes(controller->sched);
    if (features_have_changed)
        make_stale_if(controller, names_features, NULL);
    reshape_stale_jobs(controller);
}

void scheduler_let_go_of_node(struct controller *controller, const struct live_node *node, struct job_set *jobs)
{
    SCOPED(job_set, running);
    end_all_charges(controller);
    jobs_list_running(controller, &running);
    VEC_EACH (job, &running) {
        if (job_index_of_node(*job, node->status->name) >= 0) {
            sched_release(controller->sched, &(*job)->sched);
            VEC_PUSH(jobs, *job);
        }
    }
}

static bool is_any(UNUSED const struct controller *controller, UNUSED const struct cohort *cohort,
                   UNUSED const void *change)
{
    return true;
}

/* Any job's priority may go by the cluster's totals, and any may name a type of GPU that was not known. */
void scheduler_take_node_back(struct controller *controller, struct live_node *node, const struct job_set *jobs)
{
    sched_renew_nodes(controller->sched);
    for (size_t i = 0; i < reservations_all(controller)->n_list; i++)
        scheduler_put_reservation(controller, reservations_all(controller)->list[i]);
    VEC_EACH (job, jobs)
        job_adopt_alloc(controller, *job);
    make_stale_if(controller, is_any, NULL);
    update_policy(controller, NULL);
    reshape_stale_jobs(controller);
    node_refresh(controller, node);
    node_history_note_capacities(controller);
}
