#include "lib/conf/amend.h"

#include "lib/conf/gres/gres.h"
#include "lib/conf/loader.h"
#include "lib/conf/slurm_conf/partitions.h"
#include "lib/conf/syntax/keys.h"
#include "lib/conf/syntax/node_keys.h"

static struct origin entry_of(struct loader *loader, const Setting *setting)
{
    return (struct origin){
        .key = setting->key, .text = arena_strdup(loader->arena, setting->value), .at.file = "scontrol"};
}

void conf_apply_hardware(struct cluster *cluster, struct node *node, const Hardware *hardware,
                         struct problems *problems)
{
    struct loader loader = loader_begin(cluster, NULL, problems);
    struct node changed = *node;
    size_t errors = problems->errors;
    gres_assign_node(&loader, &changed, hardware);
    if (problems->errors != errors)
        return;
    *node = changed;

    /* The copy from before any `scontrol update` differs only in what that command can change. */
    struct node *as_read = &cluster->nodes_as_read[node - cluster->nodes.items];
    changed.features = as_read->features;
    changed.weight = as_read->weight;
    changed.origins = as_read->origins;
    *as_read = changed;
}

/* Leaves the partition as it was if that fails. */
static bool set_partition_keys(struct cluster *cluster, struct partition *partition, const Amendment *change,
                               bool is_new, struct problems *problems)
{
    struct loader loader = loader_begin(cluster, NULL, problems);
    struct partition changed = *partition;
    size_t errors = problems->errors;
    for (size_t i = 0; i < change->n_settings; i++) {
        struct origin entry = entry_of(&loader, change->settings[i]);
        partition_set_key(&loader, &changed, &entry);
    }
    partition_settle(&loader, &changed);
    if (is_new && !cluster->emulated)
        problems_refuse_unenforced(problems, &cluster->settings);
    if (problems->errors != errors)
        return false;

    changed.name = partition->name;
    *partition = changed;
    return true;
}

bool conf_amend_partition(struct cluster *cluster, struct partition *partition, const Amendment *change, bool is_new,
                          struct problems *problems)
{
    if (!set_partition_keys(cluster, partition, change, is_new, problems))
        return false;
    partitions_keep_one_default(cluster, partition);
    return true;
}

bool conf_draft_partition(struct cluster *cluster, struct partition *draft, const Amendment *change, bool is_new,
                          struct problems *problems)
{
    struct loader loader = loader_begin(cluster, NULL, problems);
    *draft = partitions_defaults(&loader);
    draft->at.file = "scontrol";
    draft->name = arena_strdup(loader.arena, change->name);
    draft->min_nodes = 1;
    return set_partition_keys(cluster, draft, change, is_new, problems);
}

void conf_add_partition(struct cluster *cluster, const struct partition *draft)
{
    VEC_PUSH(&cluster->partitions, *draft);
    partitions_keep_one_default(cluster, &cluster->partitions.items[cluster->partitions.count - 1]);
}

void conf_delete_partition(struct cluster *cluster, struct partition *partition)
{
    const struct partition *last = &cluster->partitions.items[--cluster->partitions.count];
    memmove(partition, partition + 1, (size_t)(last - partition) * sizeof(*partition));
}

bool conf_declares_partition(const struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->partitions_read; i++)
        if (streq(cluster->partitions_as_read[i].name, name))
            return true;
    return false;
}

bool conf_amend_node(struct cluster *cluster, struct node *node, const Amendment *change, struct problems *problems)
{
    struct loader loader = loader_begin(cluster, NULL, problems);
    struct node changed = *node;
    struct key_target target = loader_target(&loader, &node_keys, &changed, &changed.origins);
    size_t errors = problems->errors;
    for (size_t i = 0; i < change->n_settings; i++) {
        struct origin entry = entry_of(&loader, change->settings[i]);
        if (strcaseeq(entry.key, "AvailableFeatures"))
            entry.key = "Features";
        if (strcaseeq(entry.key, "ActiveFeatures")) /* the origins keep those that are available */
            changed.features = entry.text;
        else if (list_has_ignoring_case("CpuBind,Features,Feature,Weight", entry.key))
            keys_set(&target, &entry);
        else
            problem_error(problems, &entry, "edit slurm.conf, then run scontrol reconfigure",
                          "this cannot be changed in this way");
    }
    if (problems->errors != errors)
        return false;
    *node = changed;
    return true;
}

void conf_drop_amendments(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->nodes.count; i++)
        cluster->nodes.items[i] = cluster->nodes_as_read[i];
    cluster->partitions.count = 0;
    for (size_t i = 0; i < cluster->partitions_read; i++)
        VEC_PUSH(&cluster->partitions, cluster->partitions_as_read[i]);
}
