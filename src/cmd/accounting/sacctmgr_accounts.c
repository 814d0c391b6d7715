#include "cmd/accounting/sacctmgr_accounts.h"

#include <pwd.h>

#include "cmd/accounting/sacctmgr_fields.h"
#include "cmd/accounting/sacctmgr_json.h"
#include "cmd/common/tres_catalogue.h"
#include "lib/policy/resources.h"

static void set_list(struct sheet *sheet, const char *name, struct words *entries)
{
    SCOPED(buf, text);
    VEC_SORT(entries, compare_texts);
    VEC_EACH (entry, entries)
        if (entry == entries->items || !streq(entry[-1], *entry))
            buf_printf(&text, "%s%s", text.size ? "," : "", *entry);
    sheet_set_text(sheet, name, buf_text(&text));
}

/* ---- Coordinators ---- */

static void note_coordinator(struct listing *listing, const char *account, const char *user)
{
    const char *others = text_or(map_get_text(&listing->coordinators, account), "");
    map_put_text(&listing->coordinators, account, arena_printf(&listing->sheet.arena, "%s,%s", user, others));
}

static void index_coordinators(struct listing *listing)
{
    const Accounts *record = listing->tree.record;
    for (size_t i = 0; (listing->flags & WITH_COORDINATORS) && i < record->n_people; i++) {
        SCOPED(words, accounts);
        const char *user = record->people[i]->name;
        text_split(&listing->sheet.arena, record->people[i]->coordinates, ",", &accounts);
        text_split(&listing->sheet.arena, text_or(map_get_text(&listing->tree.coordinated, user), ""), ",", &accounts);
        VEC_EACH (account, &accounts)
            note_coordinator(listing, *account, user);
    }
}

/* Those of the accounts above count too. */
static void list_coordinators(struct listing *listing, const Association *account, struct words *users)
{
    for (; account; account = tree_parent(&listing->tree, account))
        text_split(&listing->sheet.arena, text_or(map_get_text(&listing->coordinators, account->account), ""), ",",
                   users);
}

static void list_coordinated(const struct listing *listing, const char *user, struct words *accounts)
{
    if (!(listing->flags & WITH_COORDINATORS) || !tree_coordinates_any(&listing->tree, user))
        return;
    VEC_EACH (association, &listing->order)
        if (!*(*association)->user && tree_coordinates(&listing->tree, user, *association))
            VEC_PUSH(accounts, (*association)->account);
}

/* ---- Associations, accounts and users ---- */

static void set_account(struct listing *listing, const Association *account)
{
    SCOPED(words, coordinators);
    struct sheet *sheet = &listing->sheet;
    sheet_set_text(sheet, "Name", account->account);
    sheet_set_text(sheet, "Description", account->description);
    sheet_set_text(sheet, "Organization", account->organization);
    list_coordinators(listing, account, &coordinators);
    set_list(sheet, "Coordinators", &coordinators);
}

static void set_person(struct listing *listing, const Person *person)
{
    SCOPED(words, accounts);
    struct sheet *sheet = &listing->sheet;
    sheet_set_text(sheet, "User", person->name);
    sheet_set_text(sheet, "Name", person->name);
    sheet_set_text(sheet, "DefaultAccount", person->default_account);
    sheet_set_text(sheet, "DefaultWCKey", person->default_wckey);
    sheet_set_text(sheet, "WCKeys", person->wckeys);
    sheet_set_text(sheet, "AdminLevel", record_enum_name(&person__level__descriptor, (int)person->level));
    list_coordinated(listing, person->name, &accounts);
    set_list(sheet, "Coordinators", &accounts);
}

/* With WithRawQOSLevel: the nearest whole list, and the changes below it with their signs. */
static void list_qos_entries(struct listing *listing, const Association *association, struct words *entries)
{
    SCOPED(buf, allowed);
    struct arena *arena = &listing->sheet.arena;
    if (!(listing->flags & (WITH_RAW_QOS | WITHOUT_INHERITED))) {
        tree_list_qos(&listing->tree, association, &allowed);
        text_split(arena, buf_text(&allowed), ",", entries);
        return;
    }
    for (; association; association = tree_parent(&listing->tree, association)) {
        text_split(arena, association->qos, ",", entries);
        if ((listing->flags & WITHOUT_INHERITED) || (*association->qos && !strchr("+-", *association->qos)))
            break;
    }
    for (size_t i = entries->count; !(listing->flags & WITH_RAW_QOS) && i--;) {
        if (*entries->items[i] == '-')
            entries->items[i] = entries->items[--entries->count];
        else if (*entries->items[i] == '+')
            entries->items[i]++;
    }
}

static void set_qos(struct listing *listing, const Association *association)
{
    SCOPED(words, names);
    SCOPED(words, ids);
    list_qos_entries(listing, association, &names);
    set_list(&listing->sheet, "QOSLevel", &names);
    VEC_EACH (name, &names) {
        int sign = strchr("+-", **name) != NULL;
        const Qos *qos = tree_qos(&listing->tree, *name + sign);
        VEC_PUSH(&ids, arena_printf(&listing->sheet.arena, "%.*s%u", sign, *name, qos ? qos->id : 0));
    }
    set_list(&listing->sheet, "QOSRawLevel", &ids);
    sheet_set_text(&listing->sheet, "DefaultQOS",
                   listing->flags & WITHOUT_INHERITED ? association->default_qos
                                                      : tree_default_qos(&listing->tree, association));
}

static void set_association(struct listing *listing, const Association *association, int depth)
{
    SCOPED(limit_set, limits);
    SCOPED(buf, lineage);
    struct sheet *sheet = &listing->sheet;
    const struct tree *tree = &listing->tree;
    const Association *parent = tree_parent(tree, association);
    const Association *ranked = tree_priority_source(tree, association);
    bool only_own = listing->flags & WITHOUT_INHERITED;
    sheet_set(sheet, "Account", "%*s%s", depth, "", association->account);
    sheet_set_text(sheet, "User", association->user);
    sheet_set_text(sheet, "Cluster", listing->list->cluster);
    sheet_set_text(sheet, "Partition", association->partition);
    sheet_set_text(sheet, "ParentName", listing->flags & WITHOUT_PARENTS ? "" : association->parent);
    sheet_set_text(sheet, "Comment", association->comment);
    sheet_set_text(sheet, "Flags", association->users_coordinate ? "UsersAreCoords" : "None");
    sheet_set(sheet, "ID", "%u", association->id);
    sheet_set(sheet, "ParentID", "%u", parent ? parent->id : 0);
    sheet_set(sheet, "FairShare", association->shares == SHARES_OF_PARENT ? "parent" : "%u", association->shares);
    tree_format_lineage(&lineage, tree, association);
    sheet_set_text(sheet, "Lineage", lineage.data);
    if (ranked && (ranked == association || !only_own))
        sheet_set(sheet, "Priority", "%u", ranked->priority);
    set_qos(listing, association);
    tree_list_limits(tree, association, &limits);
    sacctmgr_set_limits(listing, limits.items, only_own ? association->n_limits : limits.count);
}

static bool is_chosen(const struct listing *listing, struct selection selection, const Association *association)
{
    const Person *person = tree_person(&listing->tree, association->user);
    if ((listing->flags & WITH_SUBACCOUNTS) && tree_is_within(&listing->tree, association, selection.accounts))
        selection.accounts = "";
    if ((listing->flags & ONLY_DEFAULTS) && !(person && streq(person->default_account, association->account)))
        return false;
    return selects_association(&selection, &listing->tree, association);
}

/* In a tree, it is indented for each of those above it that is shown. */
static int depth_of(const struct listing *listing, const Association *association)
{
    int depth = 0;
    while ((listing->flags & AS_TREE) && (association = tree_parent(&listing->tree, association)))
        depth += is_chosen(listing, listing->selection, association);
    return depth;
}

bool list_associations(struct listing *listing)
{
    VEC_EACH (entry, &listing->order) {
        const Person *person = tree_person(&listing->tree, (*entry)->user);
        if (!is_chosen(listing, listing->selection, *entry))
            continue;
        if (listing->json) {
            json_list_add(listing->json, association_json(listing, *entry));
            continue;
        }
        sheet_add_row(&listing->sheet);
        set_account(listing, tree_account(&listing->tree, (*entry)->account));
        if (person)
            set_person(listing, person);
        set_association(listing, *entry, depth_of(listing, *entry));
    }
    return true;
}

/* An account or a user, with its chosen associations. */
struct owner {
    const char *name;
    struct association_set places;
};

static void add_owner_json(struct listing *listing, const struct owner *owner, bool is_user)
{
    SCOPED(words, coordination);
    struct association_set places = listing->flags & WITH_ASSOCIATIONS ? owner->places : (struct association_set){0};
    if (is_user) {
        list_coordinated(listing, owner->name, &coordination);
        json_list_add(listing->json,
                      user_json(listing, tree_person(&listing->tree, owner->name), &places, &coordination));
    } else {
        const Association *account = tree_account(&listing->tree, owner->name);
        list_coordinators(listing, account, &coordination);
        json_list_add(listing->json, account_json(listing, account, &places, &coordination));
    }
}

static void add_owner(struct listing *listing, const struct owner *owner, bool is_user)
{
    size_t places = listing->flags & WITH_ASSOCIATIONS ? owner->places.count : 0;
    const Association *account = is_user ? NULL : tree_account(&listing->tree, owner->name);
    for (size_t i = 0; i < MAX(places, 1); i++) {
        sheet_add_row(&listing->sheet);
        if (account) {
            set_account(listing, account);
            sheet_set_text(&listing->sheet, "Account", account->account);
            sheet_set_text(&listing->sheet, "Flags", account->users_coordinate ? "UsersAreCoords" : "None");
        } else {
            set_person(listing, tree_person(&listing->tree, owner->name));
        }
        if (places)
            set_association(listing, owner->places.items[i], depth_of(listing, owner->places.items[i]));
    }
}

/* As in Slurm, WithAssoc lists each account or user that the conditions about it choose, and the other conditions only
 * choose among its associations. */
static struct selection selection_of_owners(const struct listing *listing, bool users)
{
    struct selection selection = listing->selection;
    if (!(listing->flags & WITH_ASSOCIATIONS))
        return selection;
    selection.partitions = selection.parents = selection.qos = selection.ids = selection.default_qos = "";
    if (users)
        selection.accounts = "";
    else
        selection.users = "";
    return selection;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct owner *const *)a)->name, (*(struct owner *const *)b)->name);
}

static void list_owners(struct listing *listing, bool users)
{
    SCOPED(map, by_names);
    VEC(struct owner *) owners = {0};
    struct selection wider = selection_of_owners(listing, users);
    index_coordinators(listing);
    VEC_EACH (entry, &listing->order) {
        const char *name = users ? (*entry)->user : (*entry)->account;
        if (!*name || !is_chosen(listing, wider, *entry))
            continue;
        struct owner *owner = map_get_text(&by_names, name);
        if (!owner) {
            owner = ARENA_NEW(&listing->sheet.arena, struct owner, 1);
            owner->name = name;
            map_put_text(&by_names, name, owner);
            VEC_PUSH(&owners, owner);
        }
        if (is_chosen(listing, listing->selection, *entry))
            VEC_PUSH(&owner->places, *entry);
    }
    if (!(listing->flags & AS_TREE))
        VEC_SORT(&owners, by_name);
    VEC_EACH (owner, &owners) {
        if (listing->json)
            add_owner_json(listing, *owner, users);
        else
            add_owner(listing, *owner, users);
        association_set_done(&(*owner)->places);
    }
    VEC_FREE(&owners);
}

bool list_accounts(struct listing *listing)
{
    list_owners(listing, false);
    return true;
}

bool list_users(struct listing *listing)
{
    list_owners(listing, true);
    return true;
}

/* ---- The rest ---- */

static void add_qos(struct listing *listing, const Qos *qos)
{
    struct sheet *sheet = &listing->sheet;
    sheet_add_row(sheet);
    sheet_set_text(sheet, "Name", qos->name);
    sheet_set_text(sheet, "Description", qos->description);
    sheet_set_text(sheet, "Flags", flags_text(&sheet->arena, &qos_flag_words, qos->flags));
    sheet_set_text(sheet, "Preempt", qos->preempts);
    sheet_set_text(sheet, "PreemptMode", text_or(qos->preempt_mode, "cluster"));
    sheet_set(sheet, "ID", "%u", qos->id);
    sheet_set(sheet, "Priority", "%u", qos->priority);
    sheet_set(sheet, "UsageFactor", "%f", qos->usage_factor);
    if (qos->scaling_case)
        sheet_set(sheet, "LimitFactor", "%f", qos->limit_factor);
    if (qos->threshold_case)
        sheet_set(sheet, "UsageThreshold", "%f", qos->usage_threshold);
    sacctmgr_set_span(listing, "GraceTime", qos->grace_s);
    if (qos->exemption_case)
        sacctmgr_set_span(listing, "PreemptExemptTime", qos->exempt_s);
    sacctmgr_set_limits(listing, qos->limits, qos->n_limits);
}

bool list_qos(struct listing *listing)
{
    for (size_t i = 0; i < listing->tree.record->n_qos; i++) {
        const Qos *qos = listing->tree.record->qos[i];
        if (!selects_qos(&listing->selection, qos))
            continue;
        if (listing->json)
            json_list_add(listing->json, qos_json(listing, qos));
        else
            add_qos(listing, qos);
    }
    return true;
}

bool list_cluster(struct listing *listing)
{
    SCOPED(tres_list, totals);
    SCOPED(buf, text);
    struct sheet *sheet = &listing->sheet;
    if (listing->json) {
        json_list_add(listing->json, accounting_cluster_json(listing));
        return true;
    }
    VEC_EACH (tres, &listing->catalogue)
        VEC_PUSH(&totals, *tres);
    tres_format(&text, &totals);
    sheet_add_row(sheet);
    set_association(listing, tree_account(&listing->tree, ROOT), 0);
    sheet_set_text(sheet, "Name", listing->list->cluster);
    sheet_set_text(sheet, "ControlHost", "localhost");
    sheet_set_text(sheet, "ControlPort", "0");
    sheet_set_text(sheet, "ID", "0");
    sheet_set_text(sheet, "Flags", "");
    sheet_set_text(sheet, "FedState", "NA");
    sheet_set_text(sheet, "TRES", text.data);
    sheet_set(sheet, "NodeCount", "%.0f", tres_get(&totals, "node"));
    sheet_set(sheet, "CPUCount", "%.0f", tres_get(&totals, "cpu"));
    return true;
}

bool list_tres(struct listing *listing)
{
    const struct selection *selection = &listing->selection;
    VEC_EACH (tres, &listing->catalogue) {
        const char *type = arena_copy(&listing->sheet.arena, tres->name, strcspn(tres->name, "/"));
        const char *name = tres->name + strlen(type) + (tres->name[strlen(type)] == '/');
        uint32_t id = tres_catalogue_id(&listing->catalogue, tres);
        if (!selection_allows(selection->types, type) || !selection_allows(selection->resources, name) ||
            !selection_allows_id(selection->ids, id))
            continue;
        if (listing->json) {
            json_list_add(listing->json, catalogued_tres_json(listing, tres, 0));
            continue;
        }
        sheet_add_row(&listing->sheet);
        sheet_set_text(&listing->sheet, "Type", type);
        sheet_set_text(&listing->sheet, "Name", name);
        sheet_set(&listing->sheet, "ID", "%u", id);
    }
    return true;
}

bool list_resources(struct listing *listing)
{
    struct sheet *sheet = &listing->sheet;
    bool with_clusters = listing->flags & WITH_CLUSTERS;
    for (size_t i = 0; i < listing->tree.record->n_resources; i++) {
        const Resource *resource = listing->tree.record->resources[i];
        if (!selects_resource(&listing->selection, resource) || (with_clusters && !resource->share_case))
            continue;
        sheet_add_row(sheet);
        sheet_set_text(sheet, "Name", resource->name);
        sheet_set_text(sheet, "Server", resource->server);
        sheet_set_text(sheet, "ServerType", resource->server_type);
        sheet_set_text(sheet, "Description", resource->description);
        sheet_set_text(sheet, "Type", "License");
        sheet_set_text(sheet, "Flags", flags_text(&sheet->arena, &resource_flag_words, resource->flags));
        sheet_set_text(sheet, "Cluster", with_clusters ? listing->list->cluster : "");
        sheet_set(sheet, "ID", "%u", resource->id);
        sheet_set(sheet, "Count", "%u", resource->count);
        sheet_set(sheet, "LastConsumed", "%u", resource->last_consumed);
        sheet_set(sheet, "Allocated", "%u", resource->allowed);
        sheet_set(sheet, "Allowed", "%u", with_clusters ? resource->allowed : 0);
        sheet_set(sheet, "CountAllowed", "%u", with_clusters ? resource_total(resource) : 0);
    }
    return true;
}

/* A key has no id of its own, so it goes by its place in the list. */
bool list_wckeys(struct listing *listing)
{
    uint32_t id = 0;
    for (size_t i = 0; i < listing->tree.record->n_people; i++) {
        SCOPED(words, keys);
        const Person *person = listing->tree.record->people[i];
        text_split(&listing->sheet.arena, text_or(person->wckeys, person->default_wckey), ",", &keys);
        VEC_EACH (key, &keys) {
            id++;
            if (!selection_allows(listing->selection.wckeys, *key) ||
                !selection_allows(listing->selection.users, person->name) ||
                !selection_allows_id(listing->selection.ids, id))
                continue;
            if (listing->json) {
                json_list_add(listing->json, wckey_json(listing, person->name, *key, id));
                continue;
            }
            sheet_add_row(&listing->sheet);
            sheet_set_text(&listing->sheet, "WCKeys", *key);
            sheet_set_text(&listing->sheet, "Name", *key);
            sheet_set_text(&listing->sheet, "Cluster", listing->list->cluster);
            sheet_set_text(&listing->sheet, "User", person->name);
            sheet_set(&listing->sheet, "ID", "%u", id);
        }
    }
    return true;
}

/* Slurm's others, such as a user with no association, cannot come about. */
bool list_problems(struct listing *listing)
{
    SCOPED(map, inhabited);
    struct sheet *sheet = &listing->sheet;
    VEC_EACH (entry, &listing->order)
        map_put_text(&inhabited, *(*entry)->user ? (*entry)->account : (*entry)->parent, *entry);
    VEC_EACH (entry, &listing->order) {
        if (map_get_text(&inhabited, (*entry)->account) || !is_chosen(listing, listing->selection, *entry))
            continue;
        sheet_add_row(sheet);
        sheet_set_text(sheet, "Cluster", listing->list->cluster);
        sheet_set_text(sheet, "Account", (*entry)->account);
        sheet_set_text(sheet, "Problem", "Account has no users");
    }
    for (size_t i = 0; i < listing->tree.record->n_people; i++) {
        const char *user = listing->tree.record->people[i]->name;
        if (!selection_allows(listing->selection.users, user) || getpwnam(user))
            continue;
        sheet_add_row(sheet);
        sheet_set_text(sheet, "User", user);
        sheet_set_text(sheet, "Problem", "User does not have a uid");
    }
    return true;
}
