#include "daemon/controller/config/rebuild.h"

#include <assert.h>

#include "daemon/controller/config/reshape.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/het_queue.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/specs.h"
#include "lib/explain/infeasible.h"
#include "lib/model/job_state.h"
#include "lib/policy/resources.h"
#include "lib/sched/sched.h"

/* So that filling a large cluster does not hold the loop. */
enum { STARTS_IN_A_PASS = 32 };

void scheduler_take_down(struct controller *controller)
{
    SCOPED(job_set, jobs);
    if (controller->sched)
        jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        sched_dequeue(controller->sched, &(*job)->sched);
        het_withdraw(controller, *job);
        sched_release(controller->sched, &(*job)->sched);
        job_end_charge(controller, *job, now_exact_s(controller));
        job_count_submitted(controller, *job, false);
    }
    VEC_EACH (job, &jobs)
        spec_drop_shapes(controller, (*job)->spec);
    reshape_give_up(controller);
    sched_free(controller->sched);
    controller->sched = NULL;
}

void reservation_to_alloc(const struct cluster *cluster, const Reservation *reservation, struct alloc *alloc)
{
    /* The start of one that floats may have passed its fixed end. */
    *alloc = (struct alloc){.start = reservation->start_time,
                            .end = MAX(reservation->end_time, reservation->start_time + 1)};
    alloc_from_node_allocs(cluster, reservation->node_allocs, reservation->n_node_allocs, reservation->licenses, alloc);
    VEC_EACH (part, &alloc->placement) {
        struct pool whole;
        if (part->pool.cpu_count || part->pool.gpus)
            continue;
        pool_fill(&whole, &cluster->nodes.items[part->node]);
        part->pool = (struct pool){.gpus = whole.gpus, .cpu_count = whole.cpu_count};
        memcpy(part->pool.cpus, whole.cpus, sizeof(whole.cpus));
    }
}

void reservation_format_tres(struct buf *out, const struct cluster *cluster, const struct alloc *alloc)
{
    SCOPED(tres_list, all);
    SCOPED(tres_list, shown);
    alloc_list_tres(alloc, cluster, &all);
    VEC_EACH (each, &all)
        if (!list_has("node,billing", each->name))
            tres_add(&shown, each->name, each->count);
    tres_format(out, &shown);
}

void scheduler_put_reservation(struct controller *controller, const Reservation *reservation)
{
    struct sched_reservation entered = {
        .name = reservation->name,
        .maintenance = reservation->flags & RESERVATION_MAINT,
        .flexible = reservation->flags & (RESERVATION_FLEX | RESERVATION_ANY_NODES),
        .magnetic = reservation->flags & RESERVATION_MAGNETIC,
        .floats = reservation->flags & RESERVATION_TIME_FLOAT,
    };
    reservation_to_alloc(controller->cluster, reservation, &entered.alloc);
    sched_put_reservation(controller->sched, &entered);
}

/* After a restart, a job's use goes on from where the stored meters left off. */
static void enter_job(struct controller *controller, struct job *job, bool is_restart)
{
    const Job *record = job->record;
    struct error unused;
    if (job->run)
        job_adopt_alloc(controller, job);
    else if (spec_shape(controller, job->spec, &unused))
        job_apply_spec(job->record, job->spec);
    if (job_phase(record) == JOB_RUNNING) {
        double since = is_restart ? (double)MAX(record->start_time, record->suspend_time) : now_exact_s(controller);
        job_begin_charge(controller, job, since);
    }
    job_count_submitted(controller, job, true);
    job_review_soon(controller, job);
}

void scheduler_set_up(struct controller *controller)
{
    SCOPED(job_set, jobs);
    bool is_restart = !controller->policy->cluster;
    assert(!controller->sched && nodes_count(controller) == controller->cluster->nodes.count);
    cluster_take_resources(controller->cluster, controller->policy->tree.record);
    policy_reset(controller->policy, controller->cluster, NULL);
    controller->sched = sched_new(controller->cluster, controller->policy);
    sched_explain_infeasible_with(controller->sched, explain_infeasible);
    sched_bound_starts(controller->sched, STARTS_IN_A_PASS);
    for (size_t i = 0; i < reservations_all(controller)->n_list; i++)
        scheduler_put_reservation(controller, reservations_all(controller)->list[i]);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs)
        if (!job_is_over((*job)->record))
            enter_job(controller, *job, is_restart);
    sched_weigh(controller->sched, now_exact_s(controller), true);
    deadline_bring_forward(controller, DUE_BUDGETS, 0);
    deadline_bring_forward(controller, DUE_NODE_TIMEOUT, 0);
    for (size_t i = 0; i < nodes_count(controller); i++)
        node_refresh(controller, node_at(controller, i));
    node_history_note_capacities(controller);
}
