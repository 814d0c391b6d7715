#include "daemon/controller/accounts/list.h"

#include "daemon/controller/auth/rights.h"
#include "lib/conf/slurmdbd_conf.h"
#include "lib/conf/syntax/keys.h"
#include "lib/policy/fair_share.h"
#include "lib/policy/sacctmgr/dump.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

/* What PrivateData lets the caller see. */
struct sight {
    const struct call *call;
    const char *user;
    bool hides_users, hides_accounts;
    struct map own; /* the accounts that the caller is in or below, as a set */
};

static void sight_done(struct sight *sight)
{
    map_done(&sight->own);
}

static bool may_see(const struct sight *sight, const Association *association)
{
    if (*association->user ? streq(association->user, sight->user) : !*association->parent)
        return true;
    bool in_view = !sight->hides_accounts || map_get_text(&sight->own, association->account);
    return (in_view && !(sight->hides_users && *association->user)) ||
           caller_coordinates(sight->call, association->account);
}

static void list_visible(struct sight *sight, Accounts *shown, struct arena *arena)
{
    const struct tree *tree = &sight->call->controller->policy->tree;
    const Accounts *all = tree->record;
    SCOPED(map, users);
    for (size_t i = 0; i < all->n_associations; i++)
        if (streq(all->associations[i]->user, sight->user))
            for (const Association *place = all->associations[i]; place; place = tree_parent(tree, place))
                map_put_text(&sight->own, place->account, sight);
    shown->associations = ARENA_NEW(arena, Association *, all->n_associations);
    shown->people = ARENA_NEW(arena, Person *, all->n_people);
    shown->n_associations = shown->n_people = 0;
    for (size_t i = 0; i < all->n_associations; i++) {
        if (may_see(sight, all->associations[i])) {
            shown->associations[shown->n_associations++] = all->associations[i];
            map_put_text(&users, all->associations[i]->user, sight);
        }
    }
    for (size_t i = 0; i < all->n_people; i++)
        if (map_get_text(&users, all->people[i]->name))
            shown->people[shown->n_people++] = all->people[i];
}

static void add_job(FairShare *share, const struct tres_list *tres, double left_s, struct arena *arena)
{
    if (!share)
        return;
    share->jobs++;
    VEC_EACH (each, tres) {
        spent_add(arena, &share->running, &share->n_running, each->name, each->count * left_s);
        spent_add(arena, &share->held, &share->n_held, each->name, each->count);
    }
}

/* `shares` is by meter. */
static void add_running(const struct controller *controller, const struct map *shares, struct arena *arena)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(controller->sched, &count);
    for (size_t i = 0; i < count; i++) {
        SCOPED(tres_list, tres);
        const struct meters *meters = &allocs[i]->assoc_policy->meters;
        double left_s = allocs[i]->end == NEVER ? 0 : (double)MAX(0, allocs[i]->end - now_s(controller));
        alloc_list_tres(allocs[i], controller->cluster, &tres);
        for (size_t j = 0; j < meters->count; j++)
            add_job(map_get(shares, &meters->items[j], sizeof(struct meter *)), &tres, left_s, arena);
    }
}

static FairShare *new_share(const struct controller *controller, uint32_t id, const struct meter *meter,
                            struct map *shares, struct arena *arena)
{
    FairShare *share = ARENA_NEW(arena, FairShare, 1);
    fair_share__init(share);
    share->id = id;
    meter_list(meter, now_exact_s(controller), arena, &share->spent, &share->n_spent);
    map_put(shares, &meter, sizeof(struct meter *), share);
    return share;
}

static void add_shares(struct controller *controller, AccountList *list, bool with_qos, struct arena *arena)
{
    SCOPED(map, by_meter);
    const Accounts *accounts = list->accounts;
    policy_rank(controller->policy, now_exact_s(controller));
    list->shares = ARENA_NEW(arena, FairShare *, accounts->n_associations);
    for (size_t i = 0; i < accounts->n_associations; i++) {
        const struct member *member = policy_member(controller->policy, accounts->associations[i]);
        FairShare *share = new_share(controller, member->record->id, member->meter, &by_meter, arena);
        share->shares = member->shares;
        share->effective_usage = member->effective_usage;
        share->level = member->level;
        share->fair_share = member->fair_share;
        list->shares[list->n_shares++] = share;
    }
    list->qos_use = ARENA_NEW(arena, FairShare *, accounts->n_qos);
    for (size_t i = 0; with_qos && i < accounts->n_qos; i++)
        list->qos_use[list->n_qos_use++] = new_share(
            controller, accounts->qos[i]->id, policy_qos_meter(controller->policy, accounts->qos[i]), &by_meter, arena);
    add_running(controller, &by_meter, arena);
}

static void add_partition_qos(const struct call *call, AccountList *list, struct arena *arena)
{
    VEC_EACH (partition, &call->controller->cluster->partitions)
        if (*partition->qos && !caller_is_kept_from(call, PRIVATE_PARTITIONS))
            settings_add(arena, &list->partition_qos, &list->n_partition_qos, partition->name, partition->qos);
}

static void add_history_rules(const struct history_rules *rules, AccountList *list, struct arena *arena)
{
    for (const struct key *key = slurmdbd_keys.rows; key < slurmdbd_keys.rows + slurmdbd_keys.count; key++) {
        SCOPED(buf, value);
        key_format(&value, key, rules, rules->origins);
        settings_add(arena, &list->history_rules, &list->n_history_rules, key->name,
                     arena_strdup(arena, buf_text(&value)));
    }
}

bool handle_list_accounts(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct settings *site = &controller->cluster->settings;
    bool with_shares = call->message->list_accounts;
    SCOPED(arena, arena);
    SCOPED(sight, sight);
    SCOPED(buf, tres);
    SCOPED(tres_list, totals);
    bool hides_usage = with_shares && caller_is_kept_from_records(call, PRIVATE_USAGE);
    sight = (struct sight){.call = call,
                           .user = arena_strdup(&arena, caller_name(call)),
                           .hides_users = hides_usage || caller_is_kept_from_records(call, PRIVATE_USERS),
                           .hides_accounts = hides_usage || caller_is_kept_from_records(call, PRIVATE_ACCOUNTS)};
    Accounts shown = *controller->policy->tree.record;
    AccountList list = ACCOUNT_LIST__INIT;
    list_visible(&sight, &shown, &arena);
    VEC_EACH (total, &controller->policy->totals)
        tres_add(&totals, total->name, total->count);
    VEC_EACH (license, &controller->cluster->licenses)
        tres_add_named(&totals, "license", license->name, "", (double)license->count);
    tres_format(&tres, &totals);
    list.cluster = (char *)site->name;
    list.accounts = &shown;
    list.tres = (char *)buf_text(&tres);
    list.fair_tree = priority_uses_tree(&site->priority);
    list.tracked_tres = (char *)site->tracked_tres;
    add_history_rules(&site->history, &list, &arena);
    if (with_shares) {
        add_shares(controller, &list, !hides_usage, &arena);
        add_partition_qos(call, &list, &arena);
    }
    call_answer(call, MESSAGE(ACCOUNT_LIST, account_list, &list));
    return true;
}
