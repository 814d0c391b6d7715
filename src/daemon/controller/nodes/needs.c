#include "daemon/controller/nodes/needs.h"

#include "lib/wire/features.h"

#define NEED(feature, key) feature, "Its release of Berth lacks " feature ", which " key " needs; upgrade it"

static const struct row {
    size_t setting; /* the offset of a bool in struct settings */
    struct launch_need need;
} rows[] = {
    {offsetof(struct settings, over_memory_kill), {NEED(FEATURE_OVER_MEMORY_KILL, "JobAcctGatherParams")}},
    {offsetof(struct settings, hooks.serial), {NEED(FEATURE_SERIAL_HOOKS, "PrologFlags")}},
    {offsetof(struct settings, launch.has_namespaces), {NEED(FEATURE_PRIVATE_DIRS, "NamespaceType")}},
    {offsetof(struct settings, launch.limits_vsize), {NEED(FEATURE_VSIZE, "VSizeFactor")}},
    {offsetof(struct settings, launch.opens_pam_session), {NEED(FEATURE_PAM_SESSION, "UsePAM")}},
    {offsetof(struct settings, imex), {NEED(FEATURE_IMEX, "SwitchType")}},
};

static bool is_needed(const struct controller *controller, const struct row *row)
{
    return *(const bool *)((const char *)&controller->cluster->settings + row->setting);
}

bool node_has_feature(const struct live_node *node, const char *feature)
{
    return node->agent &&
           features_have((struct features){node->enrolment->features, node->enrolment->n_features}, feature);
}

const struct launch_need *node_find_lack(const struct controller *controller, const struct live_node *node)
{
    if (!node->agent)
        return NULL;
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        if (is_needed(controller, row) && !node_has_feature(node, row->need.feature))
            return &row->need;
    return NULL;
}
