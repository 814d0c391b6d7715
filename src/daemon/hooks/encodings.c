#include "daemon/hooks/encodings.h"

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
    return bits;
}

lua_Integer cpus_of_tasks(const JobSpec *spec)
{
    lua_Integer tasks =
        spec->ntasks ? spec->ntasks : (lua_Integer)MAX(spec->min_nodes, 1) * MAX(spec->ntasks_per_node, 1);
    return tasks * MAX(spec->cpus_per_task, 1);
}
