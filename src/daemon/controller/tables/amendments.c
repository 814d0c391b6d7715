#include "daemon/controller/tables/amendments.h"

#include "daemon/controller/core/commit.h"
#include "lib/conf/amend.h"

struct kept_amendment {
    bool of_partition;
    Amendment *record;
};

struct amendments {
    VEC(struct kept_amendment) list;
};

struct amendments *amendments_new(void)
{
    return xcalloc(1, sizeof(struct amendments));
}

void amendments_free(struct amendments *amendments)
{
    VEC_EACH (kept, &amendments->list)
        record_free(kept->record);
    VEC_FREE(&amendments->list);
    free(amendments);
}

static void apply_to_partition(struct cluster *cluster, const Amendment *amendment)
{
    SCOPED(problems, problems);
    struct partition draft;
    struct partition *partition = cluster_find_partition(cluster, amendment->name);
    if (partition && amendment->verb == AMENDMENT__VERB__DELETE)
        conf_delete_partition(cluster, partition);
    else if (partition)
        conf_amend_partition(cluster, partition, amendment, false, &problems);
    else if (amendment->verb == AMENDMENT__VERB__CREATE &&
             conf_draft_partition(cluster, &draft, amendment, false, &problems))
        conf_add_partition(cluster, &draft);
}

/* One that no longer fits the config is passed over. */
static void apply(struct cluster *cluster, struct kept_amendment kept)
{
    SCOPED(problems, problems);
    if (kept.of_partition) {
        apply_to_partition(cluster, kept.record);
    } else {
        int index = cluster_find_node(cluster, kept.record->name);
        if (index >= 0)
            conf_amend_node(cluster, &cluster->nodes.items[index], kept.record, &problems);
    }
}

void amendment_load(struct controller *controller, bool of_partition, Amendment *amendment)
{
    struct kept_amendment kept = {.of_partition = of_partition, .record = amendment};
    VEC_PUSH(&controller->amendments->list, kept);
    apply(controller->cluster, kept);
}

void amendment_keep(struct controller *controller, bool of_partition, const Amendment *amendment)
{
    struct kept_amendment kept = {.of_partition = of_partition, .record = record_clone(amendment)};
    VEC_PUSH(&controller->amendments->list, kept);
    batch_put_amendment(commit_batch(controller), of_partition, amendment);
}

void amendments_apply(const struct controller *controller, struct cluster *cluster)
{
    VEC_EACH (kept, &controller->amendments->list)
        apply(cluster, *kept);
}

/* Leaves in the amendment only what ReconfigFlags keeps of it. Returns whether that is anything. */
static bool trim_amendment(const struct cluster *cluster, struct kept_amendment kept)
{
    enum kept_on_reconfigure rule = cluster->settings.kept_on_reconfigure;
    Amendment *amendment = kept.record;
    if (!kept.of_partition || rule == KEEP_NOTHING)
        return false;
    if (amendment->verb == AMENDMENT__VERB__DELETE) /* one that the files have comes back */
        return !conf_declares_partition(cluster, amendment->name);
    if (amendment->verb == AMENDMENT__VERB__CREATE && rule == KEEP_PARTITION_INFO)
        return true;
    if (!cluster_find_partition(cluster, amendment->name))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < amendment->n_settings; i++) {
        if (rule == KEEP_PARTITION_INFO || strcaseeq(amendment->settings[i]->key, "State"))
            amendment->settings[count++] = amendment->settings[i];
        else
            record_free(amendment->settings[i]);
    }
    amendment->n_settings = count;
    return count;
}

void amendments_carry_over(struct controller *controller, struct cluster *cluster)
{
    struct amendments *amendments = controller->amendments;
    size_t count = 0;
    batch_drop_amendments(commit_batch(controller));
    VEC_EACH (kept, &amendments->list) {
        if (!trim_amendment(cluster, *kept)) {
            record_free(kept->record);
            continue;
        }
        apply(cluster, *kept);
        batch_put_amendment(commit_batch(controller), kept->of_partition, kept->record);
        amendments->list.items[count++] = *kept;
    }
    amendments->list.count = count;
}
