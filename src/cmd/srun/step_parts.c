#include "cmd/srun/step_parts.h"

#include <assert.h>

#include "lib/base/map.h"
#include "lib/launch/environment.h"

/* What the tasks are told of the job as a whole, and not of their own component. */
#define JOINT_VARIABLES "SLURM_JOB_NODELIST,SLURM_NODELIST,SLURM_JOB_NUM_NODES,SLURM_JOB_CPUS_PER_NODE,BERTH_HEAD_ADDR"

void step_parts_done(struct step_parts *parts)
{
    arena_done(&parts->arena);
}

void step_parts_begin(struct step_parts *parts, const struct components *components)
{
    parts->count = components->count;
    parts->items = ARENA_NEW(&parts->arena, struct step_part, parts->count);
    for (size_t i = 0; i < parts->count; i++) {
        struct step_part *part = &parts->items[i];
        part->parser = &components->items[i]->parser;
        part->options = part->parser->record;
        part->launch = ARENA_NEW(&parts->arena, StepLaunch, 1);
        step_launch__init(part->launch);
    }
}

void step_parts_add_variables(struct step_parts *parts, const struct words *entries)
{
    char **copies = ARENA_NEW(&parts->arena, char *, entries->count);
    for (size_t i = 0; i < entries->count; i++)
        copies[i] = arena_strdup(&parts->arena, entries->items[i]);
    for (size_t i = 0; entries->count && i < parts->count; i++) {
        StepLaunch *launch = parts->items[i].launch;
        char **all = ARENA_NEW(&parts->arena, char *, launch->n_variables + entries->count);
        for (size_t j = 0; j < launch->n_variables; j++)
            all[j] = launch->variables[j];
        memcpy(all + launch->n_variables, copies, entries->count * sizeof(char *));
        launch->variables = all;
        launch->n_variables += entries->count;
    }
}

/* A copy, in which the rank `from` has become `to`. */
static StepAlloc *renumber(struct arena *arena, const StepAlloc *node, uint32_t from, uint32_t to)
{
    StepAlloc *copy = arena_copy(arena, node, sizeof(*node));
    copy->ranks = ARENA_NEW(arena, uint32_t, node->n_ranks);
    for (size_t i = 0; i < node->n_ranks; i++)
        copy->ranks[i] = node->ranks[i] - from + to;
    return copy;
}

static const Step *cut_out(struct arena *arena, const Step *whole, const struct step_part *part, uint32_t nodes)
{
    Step *step = arena_copy(arena, whole, sizeof(*whole));
    step->node_allocs = ARENA_NEW(arena, StepAlloc *, nodes);
    step->n_node_allocs = nodes;
    step->tasks = 0;
    for (size_t i = 0; i < nodes; i++) {
        step->node_allocs[i] = renumber(arena, whole->node_allocs[part->first_node + i], part->first_rank, 0);
        step->tasks += (uint32_t)step->node_allocs[i]->n_ranks;
    }
    return step;
}

static Step *join_steps(struct step_parts *parts, size_t nodes)
{
    SCOPED(map, last_on_node);
    Step *whole = arena_copy(&parts->arena, parts->items[0].step, sizeof(Step));
    whole->node_allocs = ARENA_NEW(&parts->arena, StepAlloc *, nodes);
    whole->n_node_allocs = nodes;
    whole->tasks = parts->tasks;
    for (const struct step_part *part = parts->items; part < parts->items + parts->count; part++) {
        for (size_t i = 0; i < part->step->n_node_allocs; i++) {
            StepAlloc *node = renumber(&parts->arena, part->step->node_allocs[i], 0, part->first_rank);
            const StepAlloc *earlier = map_get_text(&last_on_node, node->node);
            node->repeats = earlier ? earlier->repeats + 1 : 0;
            map_put_text(&last_on_node, node->node, node);
            whole->node_allocs[part->first_node + i] = node;
        }
    }
    return whole;
}

static void add_joint_variables(struct step_parts *parts)
{
    SCOPED(env, env);
    SCOPED(words, joint);
    const Allocation *first = parts->items[0].allocation;
    Job job = *first->job;
    VEC(NodeAlloc *) nodes = {0};
    for (const struct step_part *part = parts->items; part < parts->items + parts->count; part++)
        for (size_t i = 0; i < part->allocation->job->n_node_allocs; i++)
            VEC_PUSH(&nodes, part->allocation->job->node_allocs[i]);
    RECORD_BORROW(&job, node_allocs, &nodes);
    environment_of_job(&env, &job, first->spec, "");
    VEC_FREE(&nodes);
    VEC_EACH (entry, &env.entries)
        if (list_has(JOINT_VARIABLES, arena_copy(&env.arena, *entry, strcspn(*entry, "="))))
            VEC_PUSH(&joint, *entry);
    step_parts_add_variables(parts, &joint);
}

static void tell_of_world(struct step_parts *parts, size_t nodes)
{
    Step *whole = join_steps(parts, nodes);
    for (const struct step_part *part = parts->items; part < parts->items + parts->count; part++) {
        World *world = part->launch->world = ARENA_NEW(&parts->arena, World, 1);
        world__init(world);
        world->step = whole;
        world->first_node = part->first_node;
        world->first_rank = part->first_rank;
    }
    add_joint_variables(parts);
}

static void tell_of_ports(struct step_parts *parts)
{
    const Step *step = parts->items[0].step;
    SCOPED(buf, entry);
    if (!step->port_count)
        return;
    buf_printf(&entry, "SLURM_STEP_RESV_PORTS=%u", step->first_port);
    if (step->port_count > 1)
        buf_printf(&entry, "-%u", step->first_port + step->port_count - 1);
    step_parts_add_variables(parts, &(struct words){(const char *[]){entry.data}, 1});
}

void step_parts_assign(struct step_parts *parts, StepCreated *const *created, size_t count)
{
    bool share_a_step = count < parts->count;
    uint32_t nodes = 0;
    assert(count == parts->count || (count == 1 && created[0]->step->n_components == parts->count));
    for (size_t i = 0; i < parts->count; i++) {
        struct step_part *part = &parts->items[i];
        const StepCreated *own = created[share_a_step ? 0 : i];
        part->allocation = own->allocation;
        part->first_node = nodes;
        part->first_rank = parts->tasks;
        part->rank_shift = share_a_step ? part->first_rank : 0;
        part->step =
            share_a_step ? cut_out(&parts->arena, own->step, part, own->step->components[i]->nodes) : own->step;
        nodes += (uint32_t)part->step->n_node_allocs;
        parts->tasks += part->step->tasks;
    }
    if (count > 1)
        tell_of_world(parts, nodes);
    tell_of_ports(parts);
}
