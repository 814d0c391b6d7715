#include "daemon/controller/accounts/list.h"

#include "daemon/controller/auth/rights.h"
#include "lib/policy/fair_share.h"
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

static void add_running(const struct controller *controller, const struct map *shares, struct arena *arena)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(controller->sched, &count);
    for (size_t i = 0; i < count; i++) {
        SCOPED(tres_list, tres);
        double left_s = allocs[i]->end == NEVER ? 0 : (double)MAX(0, allocs[i]->end - now_s(controller));
        alloc_list_tres(allocs[i], controller->cluster, &tres);
        for (const struct member *member = allocs[i]->assoc_policy->member; member; member = member->parent) {
            FairShare *share = map_get(shares, &member->record->id, sizeof(uint32_t));
            VEC_EACH (each, &tres)
                if (share)
                    spent_add(arena, &share->running, &share->n_running, each->name, each->count * left_s);
        }
    }
}

static void add_shares(struct controller *controller, AccountList *list, struct arena *arena)
{
    SCOPED(map, by_id);
    policy_rank(controller->policy, now_exact_s(controller));
    list->shares = ARENA_NEW(arena, FairShare *, list->accounts->n_associations);
    for (size_t i = 0; i < list->accounts->n_associations; i++) {
        const struct member *member = policy_member(controller->policy, list->accounts->associations[i]);
        FairShare *share = list->shares[list->n_shares++] = ARENA_NEW(arena, FairShare, 1);
        fair_share__init(share);
        share->id = member->record->id;
        share->shares = member->shares;
        share->effective_usage = member->effective_usage;
        share->level = member->level;
        share->fair_share = member->fair_share;
        meter_list(member->meter, now_exact_s(controller), arena, &share->spent, &share->n_spent);
        map_put(&by_id, &share->id, sizeof(share->id), share);
    }
    add_running(controller, &by_id, arena);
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
    tres_add_licenses(&totals, site->licenses);
    tres_format(&tres, &totals);
    list.cluster = (char *)site->name;
    list.accounts = &shown;
    list.tres = (char *)buf_text(&tres);
    list.fair_tree = priority_uses_tree(&site->priority);
    if (with_shares)
        add_shares(controller, &list, &arena);
    call_answer(call, MESSAGE(ACCOUNT_LIST, account_list, &list));
    return true;
}
