/* Fair Tree: users are ranked in the order in which a walk finds them that always takes the most under-served
 * branch first. With NO_FAIR_TREE, the classic formula. */
#include <math.h>

#include "lib/policy/policy.h"

struct members {
    struct member **items;
    size_t count, capacity;
};

static bool is_user(const struct member *member)
{
    return *member->record->user;
}

static bool defers(const struct member *member)
{
    return member->record->shares == SHARES_OF_PARENT && member->parent;
}

/* An account with Fairshare=parent is passed over, and its children stand among its siblings. */
static struct member *level_above(const struct member *member)
{
    struct member *above = member->parent;
    while (above && defers(above))
        above = above->parent;
    return above;
}

static void weigh_children(struct member *parent, bool classic, double all_usage)
{
    double shares = 0, usage = 0;
    VEC_EACH (child, &parent->children) {
        shares += defers(*child) ? 0 : (*child)->record->shares;
        usage += (*child)->usage;
    }
    VEC_EACH (entry, &parent->children) {
        struct member *child = *entry;
        double part = shares > 0 ? child->record->shares / shares : 0,
               own = all_usage > 0 ? child->usage / all_usage : 0;
        child->shares = defers(child) ? parent->shares : classic ? parent->shares * part : part;
        if (!classic)
            child->effective_usage = usage > 0 ? child->usage / usage : 0;
        else
            child->effective_usage = defers(child)    ? parent->effective_usage
                                     : parent->parent ? own + (parent->effective_usage - own) * part
                                                      : own;
        child->level = defers(child) || (part > 0 && child->usage == 0) ? INFINITY
                       : part > 0                                       ? child->shares / child->effective_usage
                                                                        : 0;
    }
}

/* The best comes last, and of equals a user after an account. */
static int by_level(const void *a, const void *b)
{
    const struct member *x = *(struct member *const *)a, *y = *(struct member *const *)b;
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
    walk->tied |= branch->last_user_level == next->level;
    branch->last_user_level = is_user(next) ? next->level : -1;
    if (!is_user(next)) {
        descend(walk, &branch->left, next->level);
        return;
    }
    branch->left.count--;
    walk->tied_rank = walk->tied ? walk->tied_rank : walk->rank;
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
        if (member != root && (is_user(member) || !defers(member)))
            VEC_PUSH(&level_above(member)->children, member);
    }
    root->shares = classic;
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
