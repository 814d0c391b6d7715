#include "daemon/controller/jobs/waking.h"

#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/status.h"
#include "lib/sched/books/alloc.h"

void job_await_nodes(struct controller *controller, const struct job *job)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        struct live_node *node = node_of_job(controller, job, i);
        if (node)
            node->is_awaited = true;
    }
    power_look_soon(controller);
}

/* The node may come up as another machine, with other cards. Until then they are known by their devices' numbers. */
static void forget_cards(NodeAlloc *node_alloc)
{
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        record_set_text(&node_alloc->gpus[i]->uuid, "");
}

/* The components of a heterogeneous job wait together. Those that have yet to start have their allocs already. */
static bool must_wait(const struct controller *controller, const struct job *job)
{
    EACH_OF_HET (component, job) {
        if (component->spec->record->reboot && controller->cluster->settings.power.reboot)
            return true;
        VEC_EACH (part, &component->sched.alloc->placement)
            if (!node_is_awake(controller, node_at(controller, part->node)))
                return true;
    }
    return false;
}

void job_wake_nodes(struct controller *controller, struct job *job)
{
    const struct power_rules *rules = &controller->cluster->settings.power;
    Job *record = job->record;
    if (!rules->suspend && !rules->resume && !rules->reboot)
        return;
    bool reboots = job->spec->record->reboot && rules->reboot;
    bool powers_down = rules->suspend && rules->resume &&
                       cluster_find_partition(controller->cluster, record->partition)->powers_down_on_idle;
    for (size_t i = 0; i < record->n_node_allocs; i++) {
        struct live_node *node = node_of_job(controller, job, i);
        if (reboots && node_power(controller, node) == POWER__ON) { /* waking is as good as a reboot */
            node->status->reboots_for_job = true;
            node_store(controller, node);
        }
        if (powers_down && !node->status->wish) {
            node->status->wish = POWER_WISH__POWER_DOWN;
            node_store(controller, node);
        }
        if (!node_is_awake(controller, node))
            forget_cards(record->node_allocs[i]);
    }
    if (must_wait(controller, job)) {
        record->configuring = record->preparing = true;
        job_await_nodes(controller, job);
    } else if (rules->is_automatic) { /* the nodes that SuspendExcNodes keeps on may now be others */
        power_look_soon(controller);
    }
}
