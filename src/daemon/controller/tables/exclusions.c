#include "daemon/controller/tables/exclusions.h"

#include "daemon/controller/core/commit.h"

const struct keywords exclusion_keys =
    KEYWORDS({"SuspendExcNodes", EXCLUDED_NODES}, {"SuspendExcParts", EXCLUDED_PARTITIONS},
             {"SuspendExcStates", EXCLUDED_STATES});

struct exclusions {
    Exclusions *record;
};

struct exclusions *exclusions_new(void)
{
    struct exclusions *exclusions = xcalloc(1, sizeof(*exclusions));
    exclusions->record = record_new(&exclusions__descriptor);
    return exclusions;
}

void exclusions_free(struct exclusions *exclusions)
{
    record_free(exclusions->record);
    free(exclusions);
}

void exclusions_load(struct controller *controller, Exclusions *record)
{
    record_free(controller->exclusions->record);
    controller->exclusions->record = record;
}

const char *exclusion_get(const struct controller *controller, enum exclusion kind)
{
    const struct power_rules *rules = &controller->cluster->settings.power;
    const Exclusions *record = controller->exclusions->record;
    if (kind == EXCLUDED_NODES)
        return record->has_nodes_case ? record->nodes : rules->excluded_nodes;
    if (kind == EXCLUDED_PARTITIONS)
        return record->has_partitions_case ? record->partitions : rules->excluded_partitions;
    return record->has_states_case ? record->states : rules->excluded_states;
}

static void replace(struct controller *controller, const Exclusions *record)
{
    exclusions_load(controller, record_clone(record));
    batch_put_document(commit_batch(controller), controller->exclusions->record);
}

void exclusion_set(struct controller *controller, enum exclusion kind, const char *text)
{
    Exclusions changed = *controller->exclusions->record;
    if (kind == EXCLUDED_NODES) {
        changed.has_nodes_case = EXCLUSIONS__HAS_NODES_NODES;
        changed.nodes = (char *)text;
    } else if (kind == EXCLUDED_PARTITIONS) {
        changed.has_partitions_case = EXCLUSIONS__HAS_PARTITIONS_PARTITIONS;
        changed.partitions = (char *)text;
    } else {
        changed.has_states_case = EXCLUSIONS__HAS_STATES_STATES;
        changed.states = (char *)text;
    }
    replace(controller, &changed);
}

void exclusions_carry_over(struct controller *controller)
{
    bool has_any = protobuf_c_message_get_packed_size(&controller->exclusions->record->base) > 0;
    if (has_any && !controller->cluster->settings.power.keeps_exclusions)
        replace(controller, &(Exclusions)EXCLUSIONS__INIT);
}

void exclusions_show(const struct controller *controller, struct setting_list *settings)
{
    VEC_EACH (setting, settings) {
        const struct keyword *key = keyword_find(&exclusion_keys, (*setting)->key);
        if (key)
            (*setting)->value = (char *)text_or(exclusion_get(controller, (enum exclusion)key->value), "(null)");
    }
}
