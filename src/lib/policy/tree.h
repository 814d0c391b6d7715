/* tree: an index of the accounts: which association lies where, and what it inherits from those above it.
 *
 * The records themselves are flat lists, as they are stored and sent. An association that sets no QOS list, default
 * QOS, priority or limit takes that of its nearest ancestor that does. */
#pragma once

#include "lib/policy/limit_kinds.h"

#define SHARES_OF_PARENT 0x7FFFFFFFU
#define ROOT "root"
#define DEFAULT_QOS "normal"

/* An index. It borrows the record. */
struct tree {
    Accounts *record;
    struct map associations, people, qos;
    struct map coordinated; /* by user: the list of accounts that UsersAreCoords gives them */
    struct arena arena;
};

struct association_set {
    Association **items;
    size_t count, capacity;
};

void association_set_done(struct association_set *set);

struct limit_set {
    Limit **items;
    size_t count, capacity;
};

void limit_set_done(struct limit_set *set);

/* A heap record with the root account, its user and the default QOS. */
Accounts *accounts_new(void);

/* Call again after anything is removed from the record. */
void tree_index(struct tree *tree, Accounts *record);
void tree_done(struct tree *tree);

/* These add to a heap record, with all else at its default. */
Association *tree_add_association(struct tree *tree, const char *account, const char *user, const char *partition);
Person *tree_add_person(struct tree *tree, const char *name);
Qos *tree_add_qos(struct tree *tree, const char *name);

/* NULL if there is none. The names of accounts and QOS may be in any case. */
Association *tree_find(const struct tree *tree, const char *account, const char *user, const char *partition);
Association *tree_account(const struct tree *tree, const char *name);
Association *tree_parent(const struct tree *tree, const Association *association);
Person *tree_person(const struct tree *tree, const char *name);
Qos *tree_qos(const struct tree *tree, const char *name);

/* Whether it lies in or below any account of the list. */
bool tree_is_within(const struct tree *tree, const Association *association, const char *accounts);
/* Whether the user coordinates it, by name or by being in an account with UsersAreCoords. */
bool tree_coordinates(const struct tree *tree, const char *user, const Association *association);
bool tree_coordinates_any(const struct tree *tree, const char *user);
size_t tree_depth(const struct tree *tree, const Association *association);
/* From the root down: each account, then its users, then its accounts, by name. */
void tree_walk(const struct tree *tree, struct association_set *order);
/* Puts some in that order. */
void tree_sort(const struct tree *tree, struct association_set *set);
/* "/physics/optics/0-ann/gpu/" */
void tree_format_lineage(struct buf *out, const struct tree *tree, const Association *association);

/* What it has set, or else inherits. */
void tree_list_qos(const struct tree *tree, const Association *association, struct buf *list);
const char *tree_default_qos(const struct tree *tree, const Association *association);
/* The association that sets the priority, or NULL. */
const Association *tree_priority_source(const struct tree *tree, const Association *association);
/* Its own come first. Group limits are not inherited, since they bind those below anyway. */
void tree_list_limits(const struct tree *tree, const Association *association, struct limit_set *limits);

/* "account lab", "user ann in account lab" */
void association_describe(struct buf *out, const Association *association);
