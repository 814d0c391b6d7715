#include "daemon/controller/jobs/entry.h"

#include "lib/base/hostlist.h"

static bool is_listed(const struct partition *partition, const char *name)
{
    for (size_t i = 0; i < partition->submit_host_count; i++)
        if (hostnames_match(partition->submit_hosts[i], name))
            return true;
    return false;
}

/* By its own name, or by the NodeName or NodeHostname of the node that it is. */
static bool lists_machine(const struct cluster *cluster, const struct partition *partition, const char *machine)
{
    if (is_listed(partition, machine))
        return true;
    int own = cluster_find_node(cluster, machine);
    if (own >= 0 && is_listed(partition, cluster->nodes.items[own].hostname))
        return true;
    for (size_t i = 0; i < partition->submit_host_count; i++) {
        int node = cluster_find_node(cluster, partition->submit_hosts[i]);
        if (node >= 0 && hostnames_match(cluster->nodes.items[node].hostname, machine))
            return true;
    }
    return false;
}

bool partition_takes_machine(const struct controller *controller, const struct partition *partition,
                             const JobSpec *spec, struct error *err)
{
    SCOPED(arena, arena);
    /* Whoever tries a site's files is not at one of its login machines. */
    if (!partition->submit_hosts || (controller->cluster->emulated && spec->uid == controller->io->uid))
        return true;

    const char *origin = text_or(controller->io->origin, "");
    const char *machine = text_or(spec->submit_machine, arena_copy(&arena, origin, strcspn(origin, ":")));
    if (lists_machine(controller->cluster, partition, machine))
        return true;
    return REFUSE(err, ERR_ACCESS_DENIED, "partition %s takes jobs only from %s (AllocNodes), and this one is from %s",
                  partition->name, partition->alloc_nodes, machine);
}

const struct partition *partition_or_alternate(const struct cluster *cluster, const struct partition *partition,
                                               const char **name)
{
    for (size_t hops = 0; partition && hops < cluster->partitions.count; hops++) {
        bool takes_jobs = partition->state != PARTITION_DRAIN && partition->state != PARTITION_INACTIVE;
        if (takes_jobs || !*partition->alternate)
            break;
        *name = partition->alternate;
        partition = cluster_find_partition(cluster, *name);
    }
    return partition;
}
