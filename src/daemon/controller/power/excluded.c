#include "daemon/controller/power/excluded.h"

#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/exclusions.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/base/hostlist.h"
#include "lib/model/node_lists.h"
#include "lib/sched/sched.h"

enum { LONGEST_EXCLUSION = 65536 };

static bool is_on_and_in_service(const struct controller *controller, const struct live_node *node)
{
    Power power = node_power(controller, node);
    return (power == POWER__ON || power == POWER__GOING_UP) && node_is_usable(controller, node);
}

/* Those that are busy or waking stay on in any case, so they count first. */
static void keep_some_on(const struct controller *controller, const struct node_group *group, bool *excluded)
{
    uint32_t kept = 0;
    for (int takes_idle = false; takes_idle <= true; takes_idle++) {
        VEC_EACH (index, &group->nodes) {
            const struct live_node *node = node_at(controller, *index);
            bool is_idle = !node->jobs.count && node_is_awake(controller, node);
            if (kept < group->count && is_idle == takes_idle && is_on_and_in_service(controller, node)) {
                excluded[*index] = true;
                kept++;
            }
        }
    }
}

static void exclude_nodes(const struct controller *controller, bool *excluded)
{
    SCOPED(node_groups, groups);
    struct error unused; /* a name may be that of a node that has yet to join */
    node_groups_read(controller->cluster, exclusion_get(controller, EXCLUDED_NODES), &groups, &unused);
    VEC_EACH (group, &groups) {
        if (group->count != UNLIMITED) {
            keep_some_on(controller, group, excluded);
            continue;
        }
        VEC_EACH (index, &group->nodes)
            excluded[*index] = true;
    }
}

static void exclude_partitions(const struct controller *controller, bool *excluded)
{
    VEC_EACH (partition, &controller->cluster->partitions)
        if (list_has(exclusion_get(controller, EXCLUDED_PARTITIONS), partition->name))
            for (size_t i = 0; i < partition->node_count; i++)
                excluded[partition->nodes[i]] = true;
}

static void exclude_reserved(const struct controller *controller, const char *states, bool *excluded)
{
    bool for_any = list_has_ignoring_case(states, "RESERVED");
    bool for_maintenance = list_has_ignoring_case(states, "MAINT") || list_has_ignoring_case(states, "MAINTENANCE");
    for (size_t i = 0; i < reservations_all(controller)->n_list; i++) {
        const Reservation *reservation = reservations_all(controller)->list[i];
        const struct sched_reservation *entered = sched_find_reservation(controller->sched, reservation->name);
        if (!entered || reservation->start_time > now_s(controller))
            continue;
        VEC_EACH (part, &entered->alloc.placement)
            excluded[part->node] |= for_any || (for_maintenance && entered->maintenance);
    }
}

static bool has_excluded_state(const struct controller *controller, const struct live_node *node, const char *states)
{
    NodeStatus status = node_shown_status(controller, node);
    const struct {
        const char *word;
        bool holds;
    } all[] = {
        {"CLOUD", node_declared(controller, node)->is_cloud},
        {"DOWN", status.down},
        {"DRAIN", status.drain && !status.fail},
        {"FAIL", status.fail},
        {"NOT_RESPONDING", !node->agent},
        {"PLANNED", node_is_planned(controller, node)},
    };
    for (size_t i = 0; i < COUNT(all); i++)
        if (all[i].holds && list_has_ignoring_case(states, all[i].word))
            return true;
    return false;
}

const bool *nodes_find_excluded(const struct controller *controller, struct arena *arena)
{
    const char *states = exclusion_get(controller, EXCLUDED_STATES);
    bool *excluded = ARENA_NEW(arena, bool, nodes_count(controller));
    exclude_nodes(controller, excluded);
    exclude_partitions(controller, excluded);
    if (!*states)
        return excluded;
    exclude_reserved(controller, states, excluded);
    for (size_t i = 0; i < nodes_count(controller); i++)
        excluded[i] |= has_excluded_state(controller, node_at(controller, i), states);
    return excluded;
}

/* ---- Changing them ---- */

static bool read_names(enum exclusion kind, const char *text, struct arena *arena, struct words *names,
                       struct error *err)
{
    if (kind != EXCLUDED_NODES) {
        text_split(arena, text, ",", names);
        return true;
    }
    if (strchr(text, ':'))
        return REFUSE(err, ERR_INVALID_NODE_NAME, "a list that has counts can only be set as a whole, with =");
    return hostlist_expand(arena, text, names, err);
}

/* For += and -=. */
static bool change_list(enum exclusion kind, const char *before, const char *change, bool adds, struct buf *after,
                        struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(words, changed);
    SCOPED(words, kept);
    SCOPED(map, is_changed);
    if (!read_names(kind, before, &arena, &names, err) || !read_names(kind, change, &arena, &changed, err))
        return false;
    VEC_EACH (name, &changed)
        map_put_text(&is_changed, *name, &is_changed);
    VEC_EACH (name, &names)
        if (!map_get_text(&is_changed, *name))
            VEC_PUSH(&kept, *name);
    for (size_t i = 0; adds && i < changed.count; i++)
        VEC_PUSH(&kept, changed.items[i]);
    if (kind == EXCLUDED_NODES) {
        hostlist_sort(&kept);
        hostlist_fold(after, kept.items, kept.count, FOLD_FOR_PROGRAMS);
    } else {
        text_join(after, kept.items, kept.count, ",");
    }
    return true;
}

static bool check_states(const char *text, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, states);
    text_split(&arena, text, ",", &states);
    VEC_EACH (state, &states)
        if (!list_has_ignoring_case(EXCLUDABLE_STATES, *state))
            return FAIL_HINTED(err, "Invalid node state specified", "write some of " EXCLUDABLE_STATES);
    return true;
}

/* As in Slurm, a node or a partition need not be there yet. */
static bool check_list(const struct cluster *cluster, enum exclusion kind, const struct buf *list, struct error *err)
{
    SCOPED(node_groups, groups);
    if (list->size > LONGEST_EXCLUSION)
        return REFUSE(err, ERR_TOO_LONG, "such a list can have %d bytes", LONGEST_EXCLUSION);
    if (kind == EXCLUDED_NODES)
        return node_groups_read(cluster, buf_text(list), &groups, err) || err->code == ERR_INVALID_NODE_NAME;
    return kind != EXCLUDED_STATES || check_states(buf_text(list), err);
}

static bool read_change(const struct call *call, enum exclusion *kind, struct buf *list)
{
    SCOPED(arena, arena);
    const Setting *change = call->message->change_exclusions;
    size_t size = strcspn(change->key, "+-");
    const struct keyword *key = keyword_find(&exclusion_keys, arena_copy(&arena, change->key, size));
    if (!key)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    *kind = (enum exclusion)key->value;
    if (!change->key[size])
        buf_puts(list, change->value);
    else if (!change_list(*kind, exclusion_get(call->controller, *kind), change->value, change->key[size] == '+', list,
                          call->err))
        return false;
    return check_list(call->controller->cluster, *kind, list, call->err);
}

bool validate_change_exclusions(const struct call *call)
{
    if (strlen(call->message->change_exclusions->value) > LONGEST_EXCLUSION)
        return REFUSE(call->err, ERR_TOO_LONG, "such a list can have %d bytes", LONGEST_EXCLUSION);
    return true;
}

bool handle_change_exclusions(const struct call *call)
{
    SCOPED(buf, list);
    enum exclusion kind;
    if (!read_change(call, &kind, &list))
        return false;
    exclusion_set(call->controller, kind, buf_text(&list));
    power_look_soon(call->controller);
    call_done(call, "");
    return true;
}
