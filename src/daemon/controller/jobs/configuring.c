#include "daemon/controller/jobs/configuring.h"

#include <assert.h>

#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/mail.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/relaunch.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/jobs/start_record.h"
#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

/* False for a component of a heterogeneous job that has been cancelled alone. */
static bool waits(const struct job *job)
{
    return job_is_active(job->record) && job->record->configuring;
}

static bool nodes_are_awake(const struct controller *controller, const struct job *job)
{
    EACH_OF_HET (component, job)
        for (size_t i = component->record->n_node_allocs; waits(component) && i--;) /* the last tend to wake last */
            if (!node_is_awake(controller, node_of_job(controller, component, i)))
                return false;
    return true;
}

/* Names the cards that the node has turned out to have. False if it lacks any that the job was given. */
static bool take_cards(const struct controller *controller, const struct part *part, NodeAlloc *node_alloc)
{
    uint64_t out = node_at(controller, part->node)->gpus_out;
    NodeAlloc *found = node_alloc_from_part(controller->cluster, part);
    bool has_all = found->n_gpus == node_alloc->n_gpus;
    for (size_t i = 0; has_all && i < found->n_gpus; i++) {
        Gpu *earlier = node_alloc->gpus[i];
        has_all = !(out & BIT(found->gpus[i]->index));
        node_alloc->gpus[i] = found->gpus[i];
        found->gpus[i] = earlier;
    }
    record_free(found);
    return has_all;
}

/* Returns whether the job still has all its nodes. */
static bool check_nodes(struct controller *controller, struct job *job)
{
    SCOPED(arena, arena);
    const struct placement *placement = &job->sched.alloc->placement;
    assert(placement->count == job->record->n_node_allocs);
    for (size_t i = 0; i < placement->count; i++) {
        const struct live_node *node = node_at(controller, placement->items[i].node);
        bool is_in_place = streq(job->record->node_allocs[i]->node, node->status->name); /* --batch moves some */
        size_t index = is_in_place ? i : node_index_in(node, job);
        const char *trouble = NULL;
        if (!take_cards(controller, &placement->items[i], job->record->node_allocs[index]))
            trouble = "woke without a GPU that the job had been given";
        else if (!node_can_launch(controller, node))
            trouble = "woke, but cannot start jobs";
        if (trouble) {
            job_lose_node(controller, job, index, true,
                          arena_printf(&arena, "its node %s %s", node->status->name, trouble));
            return false;
        }
    }
    return true;
}

static void end_preparing(struct controller *controller, const struct job *job)
{
    Attempt attempt = attempt_of(job->record->id, job->record->attempt);
    job_end_prolog(controller, &attempt, NULL);
}

static void launch(struct controller *controller, struct job *job)
{
    job->record->configuring = false;
    job_touch(controller, job);
    job_review_soon(controller, job); /* which sets its timer */
    sched_set_end(controller->sched, &job->sched, job_held_until(job->record));
    mail_begin(controller, job);
    if (*controller->cluster->settings.hooks.controller_prolog)
        site_program_add_prolog(controller, job);
    else
        end_preparing(controller, job);
}

/* The first component's launch describes the others, so all are made ready before any is launched. */
static void begin(struct controller *controller, struct job *job)
{
    int64_t start_ms = now_ms(controller);
    EACH_OF_HET (component, job)
        if (waits(component) && !check_nodes(controller, component))
            return;
    EACH_OF_HET (component, job)
        if (waits(component))
            job_record_wake(controller, component, start_ms);
    user_cache_refresh(controller->users, job->spec->record->uid);
    EACH_OF_HET (component, job)
        if (waits(component))
            launch(controller, component);
}

void job_review_configuring(struct controller *controller, struct job *job)
{
    assert(job->run && job->record->configuring && job->record->preparing);
    if (job_is_active(job->record) && nodes_are_awake(controller, job))
        begin(controller, job);
    else if (!job_is_active(job->record))
        end_preparing(controller, job);
}
