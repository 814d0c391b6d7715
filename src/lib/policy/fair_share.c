#include "lib/policy/fair_share.h"

#include <math.h>

struct members {
    struct member **items;
    size_t count, capacity;
};

static bool is_user(const struct member *member)
{
    return *member->record->user;
}

static bool uses_parent_shares(const struct member *member)
{
    return member->record->shares == SHARES_OF_PARENT && member->parent;
}

/* An account with Fairshare=parent is passed over, and its children stand among its siblings. */
static struct member *level_above(const struct member *member)
{
    struct member *above = member->parent;
    while (above && uses_parent_shares(above))
        above = above->parent;
    return above;
}

/* In both of these, `part` is the child's fraction of the shares of its siblings. */
static void weigh_classic(struct member *child, const struct member *parent, double part, double all_usage)
{
    if (uses_parent_shares(child)) {
        child->shares = parent->shares;
        child->effective_usage = parent->effective_usage;
        return;
    }
    double own_usage = all_usage > 0 ? child->usage / all_usage : 0;
    child->shares = parent->shares * part;
    child->effective_usage = own_usage;
    if (parent->parent)
        child->effective_usage += (parent->effective_usage - own_usage) * part;
}

static void weigh_fair_tree(struct member *child, const struct member *parent, double part, double sibling_usage)
{
    child->shares = uses_parent_shares(child) ? parent->shares : part;
    child->effective_usage = sibling_usage > 0 ? child->usage / sibling_usage : 0;
}

/* sshare's LevelFS. */
static double level_of(const struct member *child, double part)
{
    if (uses_parent_shares(child))
        return INFINITY;
    if (part <= 0)
        return 0;
    return child->usage == 0 ? INFINITY : child->shares / child->effective_usage;
}

static void weigh_children(struct member *parent, bool classic, double all_usage)
{
    double sibling_shares = 0;
    double sibling_usage = 0;
    VEC_EACH (child, &parent->children) {
        if (!uses_parent_shares(*child))
            sibling_shares += (*child)->record->shares;
        sibling_usage += (*child)->usage;
    }

    VEC_EACH (entry, &parent->children) {
        struct member *child = *entry;
        double part = sibling_shares > 0 ? child->record->shares / sibling_shares : 0;
        if (classic)
            weigh_classic(child, parent, part, all_usage);
        else
            weigh_fair_tree(child, parent, part, sibling_usage);
        child->level = level_of(child, part);
    }
}

/* The best comes last, and of equals a user after an account. */
static int by_level(const void *a, const void *b)
{
    const struct member *x = *(struct member *const *)a;
    const struct member *y = *(struct member *const *)b;
    return x->level != y->level ? COMPARE(x->level, y->level) : COMPARE(is_user(x), is_user(y));
}

/* Siblings that are still to be visited. */
struct branch {
    struct members left;
    double last_user_level; /* negative if the last one visited was no user */
};

struct walk {
    VEC(struct branch) branches;
    size_t users, rank, tied_rank;
    bool tied; /* the next user that is found shares the last one's rank */
};

/* Accounts that are level with each other have their children merged. */
static void descend(struct walk *walk, struct members *siblings, double level)
{
    struct members children = {0};
    for (; siblings->count && siblings->items[siblings->count - 1]->level == level; siblings->count--)
        VEC_EACH (child, &siblings->items[siblings->count - 1]->children)
            VEC_PUSH(&children, *child);
    VEC_SORT(&children, by_level);
    VEC_PUSH(&walk->branches, (struct branch){children, -1});
}

static void visit_next(struct walk *walk, struct branch *branch)
{
    struct member *next = branch->left.items[branch->left.count - 1];
    if (branch->last_user_level == next->level)
        walk->tied = true;
    branch->last_user_level = is_user(next) ? next->level : -1;
    if (!is_user(next)) {
        descend(walk, &branch->left, next->level);
        return;
    }
    branch->left.count--;
    if (!walk->tied)
        walk->tied_rank = walk->rank;
    next->fair_share = (double)walk->tied_rank / (double)walk->users;
    walk->tied = false;
    walk->rank--;
}

static void rank_users(struct member *root, size_t users)
{
    struct walk walk = {.users = users, .rank = users};
    descend(&walk, &(struct members){&root, 1}, root->level);
    while (walk.branches.count) {
        struct branch *branch = &walk.branches.items[walk.branches.count - 1];
        if (branch->left.count) {
            visit_next(&walk, branch);
            continue;
        }
        VEC_FREE(&branch->left);
        walk.branches.count--;
        walk.tied = false;
    }
    VEC_FREE(&walk.branches);
}

bool priority_uses_tree(const struct priority_rules *rules)
{
    return !(rules->flags & PRIORITY_NO_FAIR_TREE);
}

void policy_rank(struct policy *policy, double now)
{
    const struct priority_rules *rules = &policy->cluster->settings.priority;
    bool classic = !priority_uses_tree(rules);
    struct member *root = policy->in_order.items[0];
    size_t users = 0;
    VEC_EACH (entry, &policy->in_order) {
        struct member *member = *entry;
        member->children.count = 0;
        member->usage = tally_at(meter_tally(member->meter, BILLED), now);
        users += is_user(member);
        if (member != root && (is_user(member) || !uses_parent_shares(member)))
            VEC_PUSH(&level_above(member)->children, member);
    }
    root->shares = classic ? 1 : 0;
    root->effective_usage = 1;
    VEC_EACH (entry, &policy->in_order) {
        struct member *member = *entry;
        weigh_children(member, classic, root->usage);
        if (classic)
            member->fair_share =
                member->shares > 0 ? exp2(-member->effective_usage / member->shares / MAX(rules->dampening, 1)) : 0;
    }
    if (!classic)
        rank_users(root, users);
}

bool policy_adopt_ranks(struct policy *policy)
{
    bool has_changed = policy->has_new_points;
    policy->has_new_points = false;
    VEC_EACH (member, &policy->in_order) {
        has_changed |= (*member)->weighed_fair_share != (*member)->fair_share;
        (*member)->weighed_fair_share = (*member)->fair_share;
        (*member)->is_weighed = true;
    }
    return has_changed;
}
