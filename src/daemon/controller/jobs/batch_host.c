#include "daemon/controller/jobs/batch_host.h"

#include "lib/model/features.h"

static bool names_feature(const struct constraint *constraint, const char *feature)
{
    VEC_EACH (name, &constraint->names)
        if (streq(*name, feature))
            return true;
    return false;
}

bool batch_host_check(const JobSpec *spec, struct error *err)
{
    static const char refusal[] = "Job --batch option is invalid or not a subset of --constraint";
    SCOPED(constraint, of_script);
    SCOPED(constraint, of_job);
    struct error unused;
    if (!*spec->batch_features)
        return true;
    if (strpbrk(spec->batch_features, "[]*") || !constraint_parse(spec->batch_features, &of_script, &unused))
        return FAIL_HINTED(err, refusal, "write features with & or | between them");
    if (!constraint_parse(spec->constraint, &of_job, err))
        return false;
    VEC_EACH (name, &of_script.names)
        if (!names_feature(&of_job, *name))
            return FAIL_HINTED(err, refusal, "--constraint does not name %s", *name);
    return true;
}

void batch_host_choose(const struct cluster *cluster, const JobSpec *spec, Job *record)
{
    SCOPED(constraint, wanted);
    struct error unused;
    if (!*spec->batch_features || !constraint_parse(spec->batch_features, &wanted, &unused))
        return;
    for (size_t i = 0; i < record->n_node_allocs; i++) {
        NodeAlloc *candidate = record->node_allocs[i];
        if (!constraint_matches(&wanted, 0, cluster->nodes.items[cluster_find_node(cluster, candidate->node)].features))
            continue;
        memmove(record->node_allocs + 1, record->node_allocs, i * sizeof(NodeAlloc *));
        record->node_allocs[0] = candidate;
        return;
    }
}
