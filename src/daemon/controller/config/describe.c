#include "daemon/controller/config/describe.h"

Setting **settings_keep(struct arena *arena, struct setting_list *settings, size_t *count)
{
    Setting **kept = arena_copy(arena, settings->items, settings->count * sizeof(Setting *));
    *count = settings->count;
    VEC_FREE(settings);
    return kept;
}

PartitionInfo *describe_partition(const struct cluster *cluster, const struct partition *partition, struct arena *arena)
{
    struct setting_list settings = {0};
    PartitionInfo *info = ARENA_NEW(arena, PartitionInfo, 1);
    partition_info__init(info);
    info->name = (char *)partition->name;
    info->nodes = (uint32_t *)partition->nodes;
    info->n_nodes = partition->node_count;
    info->state = (char *)keyword_name(&partition_state_words, partition->state);
    info->is_default = partition->is_default;
    info->hidden = partition->hidden;
    info->root_only = partition->root_only;
    info->max_time_min = partition->max_time_min;
    info->default_time_min = partition->default_time_min;
    info->min_nodes = partition->min_nodes;
    info->max_nodes = partition->max_nodes;
    info->tier = partition->tier;
    conf_show_partition(arena, cluster, partition, &settings);
    info->settings = settings_keep(arena, &settings, &info->n_settings);
    struct setting_list unshown = {0};
    conf_list_unshown_of_partition(arena, partition, &unshown);
    if (unshown.count)
        info->unshown = settings_keep(arena, &unshown, &info->n_unshown);
    return info;
}
