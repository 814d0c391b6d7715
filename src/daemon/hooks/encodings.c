#include "daemon/hooks/encodings.h"

#include "lib/base/text.h"
#include "lib/model/record_flags.h"

lua_Integer flag_bits(const JobSpec *spec)
{
    lua_Integer bits = 0;
    if (spec->kill_on_invalid_dep == CHOICE__YES)
        bits |= KILL_INV_DEP;
    if (spec->kill_on_invalid_dep == CHOICE__NO)
        bits |= NO_KILL_INV_DEP;
    if (spec->gres_flags & GRES_ENFORCE_BINDING)
        bits |= GRES_ENFORCE_BIND;
    if (spec->gres_flags & GRES_DISABLE_BINDING)
        bits |= GRES_DISABLE_BIND;
    if (spec->spread)
        bits |= SPREAD_JOB;
    if (spec->use_min_nodes)
        bits |= USE_MIN_NODES;
    bits |= (spec->ntasks ? GIVES_TASKS : 0) | (spec->cpus_per_task ? GIVES_CPUS : 0);
    bits |= (*spec->account ? 0 : TAKES_DEFAULT_ACCOUNT) | (*spec->partition ? 0 : TAKES_DEFAULT_PARTITION);
    return bits | (*spec->qos ? 0 : TAKES_DEFAULT_QOS) | (*spec->wckey ? 0 : TAKES_DEFAULT_WCKEY);
}

/* The counts at the ends of the entries of a list such as "a100:2,1". Those of --gres must be about GPUs. */
static lua_Integer count_gpus(const char *list, bool is_gres)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    lua_Integer total = 0;
    text_split(&arena, list, ",", &entries);
    VEC_EACH (entry, &entries) {
        const char *name = text_or(text_after(*entry, "gres/"), *entry), *colon = strrchr(name, ':');
        uint32_t count;
        if (!is_gres || streq(name, "gpu") || text_after(name, "gpu:"))
            total += parse_u32(colon ? colon + 1 : name, &count) ? MIN(count, UINT16_MAX) : 1;
    }
    return total;
}

lua_Integer cpus_of_tasks(const JobSpec *spec)
{
    lua_Integer tasks =
        spec->ntasks ? spec->ntasks : (lua_Integer)MAX(spec->min_nodes, 1) * MAX(spec->ntasks_per_node, 1);
    lua_Integer on_each = MAX(count_gpus(spec->gpus_per_node, false), count_gpus(spec->gres, true));
    lua_Integer gpus = MAX(count_gpus(spec->gpus, false), on_each * MAX(spec->min_nodes, 1));
    gpus = MIN(MAX(gpus, MIN(tasks, UINT32_MAX) * count_gpus(spec->gpus_per_task, false)), INT32_MAX);
    if (spec->overcommit)
        return MAX(spec->min_nodes, 1);
    return MAX(MIN(tasks, INT32_MAX) * MAX(spec->cpus_per_task, 1), gpus * spec->cpus_per_gpu);
}
