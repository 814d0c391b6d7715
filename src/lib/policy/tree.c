#include "lib/policy/tree.h"

#include <assert.h>

#include "lib/model/record.h"

void association_set_done(struct association_set *set)
{
    VEC_FREE(set);
}

static void make_key(struct buf *key, const char *name, const char *user, const char *partition)
{
    buf_puts(key, name);
    text_lower(key->data);
    text_join(key, (const char *[]){"", user, partition}, 3, "\n");
}

static void *get(const struct map *map, const char *name, const char *user, const char *partition)
{
    SCOPED(buf, key);
    make_key(&key, name, user, partition);
    return map_get(map, key.data, key.size);
}

static void put(struct map *map, const char *name, const char *user, const char *partition, void *value)
{
    SCOPED(buf, key);
    make_key(&key, name, user, partition);
    map_put(map, key.data, key.size, value);
}

void tree_done(struct tree *tree)
{
    map_done(&tree->associations);
    map_done(&tree->people);
    map_done(&tree->qos);
    map_done(&tree->coordinated);
    arena_done(&tree->arena);
}

static void index_coordinators(struct tree *tree)
{
    for (size_t i = 0; i < tree->record->n_associations; i++) {
        const Association *place = tree->record->associations[i];
        const Association *account = *place->user && !place->implicit ? tree_parent(tree, place) : NULL;
        if (!account || !account->users_coordinate)
            continue;
        const char *others = text_or(map_get_text(&tree->coordinated, place->user), "");
        map_put_text(&tree->coordinated, place->user, arena_printf(&tree->arena, "%s,%s", account->account, others));
    }
}

void tree_index(struct tree *tree, Accounts *record)
{
    tree_done(tree);
    tree->record = record;
    bool users_coordinate = false;
    for (size_t i = 0; i < record->n_associations; i++) {
        Association *association = record->associations[i];
        put(&tree->associations, association->account, association->user, association->partition, association);
        users_coordinate |= association->users_coordinate;
    }
    if (users_coordinate)
        index_coordinators(tree);
    for (size_t i = 0; i < record->n_people; i++)
        map_put_text(&tree->people, record->people[i]->name, record->people[i]);
    for (size_t i = 0; i < record->n_qos; i++)
        put(&tree->qos, record->qos[i]->name, "", "", record->qos[i]);
}

Association *tree_add_association(struct tree *tree, const char *account, const char *user, const char *partition)
{
    Association *association = record_new(&association__descriptor);
    association->id = ++tree->record->last_association;
    association->shares = 1;
    record_set_text(&association->account, account);
    record_set_text(&association->user, user);
    record_set_text(&association->partition, partition);
    text_lower(association->account);
    RECORD_APPEND(tree->record, associations, association);
    put(&tree->associations, account, user, partition, association);
    return association;
}

Person *tree_add_person(struct tree *tree, const char *name)
{
    Person *person = record_new(&person__descriptor);
    record_set_text(&person->name, name);
    RECORD_APPEND(tree->record, people, person);
    map_put_text(&tree->people, name, person);
    return person;
}

Qos *tree_add_qos(struct tree *tree, const char *name)
{
    Qos *qos = record_new(&qos__descriptor);
    qos->id = ++tree->record->last_qos;
    qos->usage_factor = 1;
    record_set_text(&qos->name, name);
    text_lower(qos->name);
    record_set_text(&qos->description, qos->name);
    RECORD_APPEND(tree->record, qos, qos);
    put(&tree->qos, name, "", "", qos);
    return qos;
}

Accounts *accounts_new(void)
{
    SCOPED(tree, tree);
    tree.record = record_new(&accounts__descriptor);
    Association *root = tree_add_association(&tree, ROOT, "", "");
    record_set_text(&root->description, "default root account");
    record_set_text(&root->organization, ROOT);
    record_set_text(&root->qos, DEFAULT_QOS);
    tree_add_association(&tree, ROOT, ROOT, "");
    Person *person = tree_add_person(&tree, ROOT);
    person->level = PERSON__LEVEL__Administrator;
    record_set_text(&person->default_account, ROOT);
    record_set_text(&tree_add_qos(&tree, DEFAULT_QOS)->description, "Normal QOS default");
    return tree.record;
}

Association *tree_find(const struct tree *tree, const char *account, const char *user, const char *partition)
{
    return get(&tree->associations, account, user, partition);
}

Association *tree_account(const struct tree *tree, const char *name)
{
    return tree_find(tree, name, "", "");
}

Association *tree_parent(const struct tree *tree, const Association *association)
{
    return tree_account(tree, *association->user ? association->account : association->parent);
}

Person *tree_person(const struct tree *tree, const char *name)
{
    return map_get_text(&tree->people, name);
}

Qos *tree_qos(const struct tree *tree, const char *name)
{
    return get(&tree->qos, name, "", "");
}

bool tree_is_within(const struct tree *tree, const Association *association, const char *accounts)
{
    while (association && !list_has_ignoring_case(accounts, association->account))
        association = tree_parent(tree, association);
    return association;
}

bool tree_coordinates(const struct tree *tree, const char *user, const Association *association)
{
    const Person *person = tree_person(tree, user);
    const char *by_flag = map_get_text(&tree->coordinated, user);
    if (person && *person->coordinates && tree_is_within(tree, association, person->coordinates))
        return true;
    return by_flag && tree_is_within(tree, association, by_flag);
}

bool tree_coordinates_any(const struct tree *tree, const char *user)
{
    const Person *person = tree_person(tree, user);
    return (person && *person->coordinates) || map_get_text(&tree->coordinated, user);
}

size_t tree_depth(const struct tree *tree, const Association *association)
{
    size_t depth = 0;
    while ((association = tree_parent(tree, association)))
        depth++;
    return depth;
}

struct placed {
    Association *association;
    const char *path;
};

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct placed *)a)->path, ((const struct placed *)b)->path);
}

/* The marks are below any character of a name, and put users before accounts. */
static const char *path_of(const struct tree *tree, const Association *association, struct arena *arena)
{
    const char *path = "";
    for (; association; association = tree_parent(tree, association))
        path = *association->user ? arena_printf(arena, "\1%s\1%s", association->user, association->partition)
                                  : arena_printf(arena, "\2%s%s", association->account, path);
    return path;
}

void tree_sort(const struct tree *tree, struct association_set *set)
{
    SCOPED(arena, arena);
    struct placed *all = ARENA_NEW(&arena, struct placed, set->count);
    for (size_t i = 0; i < set->count; i++)
        all[i] = (struct placed){set->items[i], path_of(tree, set->items[i], &arena)};
    sort(all, set->count, sizeof(*all), by_path);
    for (size_t i = 0; i < set->count; i++)
        set->items[i] = all[i].association;
}

void tree_walk(const struct tree *tree, struct association_set *order)
{
    for (size_t i = 0; i < tree->record->n_associations; i++)
        VEC_PUSH(order, tree->record->associations[i]);
    tree_sort(tree, order);
}

void tree_format_lineage(struct buf *out, const struct tree *tree, const Association *association)
{
    SCOPED(words, accounts);
    assert(association);
    for (const Association *above = association; above; above = tree_parent(tree, above))
        if (*above->parent)
            VEC_PUSH(&accounts, above->account);
    buf_puts(out, "/");
    for (size_t i = accounts.count; i--;)
        buf_printf(out, "%s/", accounts.items[i]);
    if (*association->user)
        buf_printf(out, "0-%s/", association->user);
    if (*association->partition)
        buf_printf(out, "%s/", association->partition);
}

void tree_list_qos(const struct tree *tree, const Association *association, struct buf *list)
{
    SCOPED(association_set, chain);
    for (; association; association = tree_parent(tree, association))
        VEC_PUSH(&chain, (Association *)association);
    for (size_t i = chain.count; i--;)
        if (*chain.items[i]->qos)
            list_change(list, chain.items[i]->qos);
}

const char *tree_default_qos(const struct tree *tree, const Association *association)
{
    while (association && !*association->default_qos)
        association = tree_parent(tree, association);
    return association ? association->default_qos : "";
}

const Association *tree_priority_source(const struct tree *tree, const Association *association)
{
    while (association && !association->ranking_case)
        association = tree_parent(tree, association);
    return association;
}

void limit_set_done(struct limit_set *set)
{
    VEC_FREE(set);
}

void tree_list_limits(const struct tree *tree, const Association *association, struct limit_set *limits)
{
    for (const Association *source = association; source; source = tree_parent(tree, source)) {
        for (size_t i = 0; i < source->n_limits; i++) {
            Limit *limit = source->limits[i];
            if ((size_t)limit->kind < LIMIT_KINDS &&
                (source == association || limit_kinds[limit->kind].scope != SCOPE_GROUP) &&
                !limit_find(limits->items, limits->count, limit->kind, limit->tres))
                VEC_PUSH(limits, limit);
        }
    }
}

void association_describe(struct buf *out, const Association *association)
{
    if (*association->user)
        buf_printf(out, "user %s in ", association->user);
    buf_printf(out, "account %s", association->account);
    if (*association->partition)
        buf_printf(out, " and partition %s", association->partition);
}
