#include "daemon/controller/jobs/step_ports.h"

#include "daemon/controller/tables/nodes.h"
#include "lib/base/bits.h"
#include "lib/base/map.h"

struct port_use {
    uint64_t taken[(UINT16_MAX + 1) / 64];
    struct map counted_jobs;
};

static void port_use_done(struct port_use *use)
{
    map_done(&use->counted_jobs);
}

/* All of its steps count, on whichever of its nodes they are. */
static void add_job(struct port_use *use, struct job *job)
{
    if (!job->run || map_get(&use->counted_jobs, &job->record->id, sizeof(uint32_t)))
        return;
    map_put(&use->counted_jobs, &job->record->id, sizeof(uint32_t), job);
    VEC_EACH (step, &job->run->steps)
        for (uint32_t i = 0; i < (*step)->port_count && (uint64_t)(*step)->first_port + i <= UINT16_MAX; i++)
            bits_add(use->taken, (*step)->first_port + i);
}

static void add_neighbours(struct port_use *use, const struct controller *controller, const struct job *job,
                           const Step *step)
{
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        const struct live_node *node = node_of_job(controller, job, step->node_allocs[i]->node_index);
        if (node)
            VEC_EACH (neighbour, &node->jobs)
                add_job(use, *neighbour);
    }
}

/* Each step starts its search elsewhere, since a port that was just closed cannot always be used again. 0 for none. */
static uint32_t find_run(const struct port_use *use, const struct step_settings *site, uint32_t count, uint32_t turn)
{
    uint32_t start = turn % (site->port_count / count) * count, length = 0;
    for (uint32_t i = 0; i < site->port_count + count; i++) {
        uint32_t offset = (start + i) % site->port_count, port = site->first_port + offset;
        if (offset == 0)
            length = 0;
        length = bits_has(use->taken, port) ? 0 : length + 1;
        if (length == count)
            return port - count + 1;
    }
    return 0;
}

/* One for each task on the fullest node, and one more. */
static uint32_t usual_count(Step *const *steps, size_t count)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < steps[i]->n_node_allocs; j++)
            most = MAX(most, steps[i]->node_allocs[j]->n_ranks);
    return (uint32_t)most + 1;
}

bool step_ports_choose(const struct controller *controller, const StepCreate *create, struct job *const *jobs,
                       Step *const *steps, size_t count, struct error *err)
{
    const struct step_settings *site = &controller->cluster->settings.steps;
    if (create->port_count > site->port_count)
        return FAIL_HINTED(err, "Requires more ports than can be reserved", "MpiParams=ports= in slurm.conf offers %u",
                           site->port_count);
    if (!site->port_count)
        return true;
    uint32_t wanted = create->ports_case ? create->port_count : MIN(usual_count(steps, count), site->port_count);
    if (!wanted)
        return true;

    SCOPED(port_use, use);
    for (size_t i = 0; i < count; i++)
        add_neighbours(&use, controller, jobs[i], steps[i]);
    uint32_t first = find_run(&use, site, wanted, jobs[0]->record->id + jobs[0]->record->next_step);
    if (!first && create->ports_case)
        return FAIL_HINTED(err, "Requested ports are busy", "other steps on its nodes leave no run of %u", wanted);
    for (size_t i = 0; first && i < count; i++) {
        steps[i]->first_port = first;
        steps[i]->port_count = wanted;
    }
    return true;
}
