#include "cmd/accounting/sacctmgr_json.h"

#include <ctype.h>

#include "cmd/common/tres_catalogue.h"
#include "lib/format/slurm_values.h"

struct limit_path {
    const char *path;
    Limit__Kind kind;
};

#define KIND(name) LIMIT__KIND__##name

// clang-format off
static const struct limit_path association_limits[] = {
    {"max.jobs.per.count", KIND(GROUP_JOBS)}, {"max.jobs.per.accruing", KIND(GROUP_ACCRUING)},
    {"max.jobs.per.submitted", KIND(GROUP_SUBMITTED)}, {"max.jobs.per.wall_clock", KIND(JOB_WALL)},
    {"max.jobs.active", KIND(USER_JOBS)}, {"max.jobs.accruing", KIND(USER_ACCRUING)},
    {"max.jobs.total", KIND(USER_SUBMITTED)}, {"max.tres.total", KIND(GROUP_TRES)},
    {"max.tres.group.minutes", KIND(GROUP_SPENT)}, {"max.tres.group.active", KIND(GROUP_RUN_MINUTES)},
    {"max.tres.minutes.total", KIND(USER_RUN_MINUTES)}, {"max.tres.minutes.per.job", KIND(JOB_MINUTES)},
    {"max.tres.per.job", KIND(JOB_TRES)}, {"max.tres.per.node", KIND(NODE_TRES)},
    {"max.per.account.wall_clock", KIND(GROUP_WALL)}, {"min.priority_threshold", KIND(LEAST_PRIORITY)},
};

static const struct limit_path qos_limits[] = {
    {"limits.max.active_jobs.accruing", KIND(GROUP_ACCRUING)}, {"limits.max.active_jobs.count", KIND(GROUP_JOBS)},
    {"limits.max.jobs.count", KIND(GROUP_SUBMITTED)}, {"limits.max.jobs.active_jobs.per.account", KIND(ACCOUNT_JOBS)},
    {"limits.max.jobs.active_jobs.per.user", KIND(USER_JOBS)}, {"limits.max.jobs.per.account", KIND(ACCOUNT_SUBMITTED)},
    {"limits.max.jobs.per.user", KIND(USER_SUBMITTED)}, {"limits.max.tres.total", KIND(GROUP_TRES)},
    {"limits.max.tres.minutes.total", KIND(GROUP_SPENT)}, {"limits.max.tres.minutes.per.qos", KIND(GROUP_RUN_MINUTES)},
    {"limits.max.tres.minutes.per.job", KIND(JOB_MINUTES)},
    {"limits.max.tres.minutes.per.account", KIND(ACCOUNT_RUN_MINUTES)},
    {"limits.max.tres.minutes.per.user", KIND(USER_RUN_MINUTES)}, {"limits.max.tres.per.account", KIND(ACCOUNT_TRES)},
    {"limits.max.tres.per.job", KIND(JOB_TRES)}, {"limits.max.tres.per.node", KIND(NODE_TRES)},
    {"limits.max.tres.per.user", KIND(USER_TRES)}, {"limits.max.wall_clock.per.qos", KIND(GROUP_WALL)},
    {"limits.max.wall_clock.per.job", KIND(JOB_WALL)}, {"limits.max.accruing.per.account", KIND(ACCOUNT_ACCRUING)},
    {"limits.max.accruing.per.user", KIND(USER_ACCRUING)}, {"limits.min.priority_threshold", KIND(LEAST_PRIORITY)},
    {"limits.min.tres.per.job", KIND(LEAST_TRES)},
};

static const struct keywords flag_words = KEYWORDS(
    {"PARTITION_MINIMUM_NODE", QOS_PARTITION_MIN_NODES}, {"PARTITION_MAXIMUM_NODE", QOS_PARTITION_MAX_NODES},
    {"PARTITION_TIME_LIMIT", QOS_PARTITION_TIME_LIMIT}, {"ENFORCE_USAGE_THRESHOLD", QOS_ENFORCE_USAGE_THRESHOLD},
    {"NO_RESERVE", QOS_NO_RESERVE}, {"REQUIRED_RESERVATION", QOS_REQUIRES_RESERVATION},
    {"DENY_LIMIT", QOS_DENY_ON_LIMIT}, {"OVERRIDE_PARTITION_QOS", QOS_OVER_PART_QOS}, {"NO_DECAY", QOS_NO_DECAY},
    {"USAGE_FACTOR_SAFE", QOS_USAGE_FACTOR_SAFE});
// clang-format on

json_t *catalogued_tres_json(const struct listing *listing, const struct tres *tres, uint64_t count)
{
    SCOPED(arena, arena);
    const char *slash = strchrnul(tres->name, '/');
    json_t *object = json_object();
    put_text(object, "type", arena_copy(&arena, tres->name, (size_t)(slash - tres->name)));
    put_text(object, "name", slash + (*slash != '\0'));
    put_integer(object, "id", tres_catalogue_id(&listing->catalogue, tres));
    put_integer(object, "count", (int64_t)count);
    return object;
}

static void put_limits(json_t *object, const struct listing *listing, struct limit_set limits,
                       const struct limit_path *paths, size_t count)
{
    for (const struct limit_path *row = paths; row < paths + count; row++) {
        if (!limit_names_tres(row->kind)) {
            const Limit *limit = limit_find(limits.items, limits.count, row->kind, "");
            put_bound(object, row->path, limit, limit ? (int64_t)limit->most : 0);
            continue;
        }
        json_t *list = json_array();
        VEC_EACH (tres, &listing->catalogue) {
            const Limit *limit = limit_find(limits.items, limits.count, row->kind, tres->name);
            if (limit)
                json_array_append_new(list, catalogued_tres_json(listing, tres, limit->most));
        }
        put(object, row->path, list);
    }
}

/* In the order of their ids. */
static void put_qos_names(json_t *object, const char *path, const struct listing *listing, const char *names)
{
    json_t *list = json_array();
    for (size_t i = 0; i < listing->tree.record->n_qos; i++)
        if (list_has(names, listing->tree.record->qos[i]->name))
            json_array_append_new(list, json_text(listing->tree.record->qos[i]->name));
    put(object, path, list);
}

static json_t *place_json(const struct listing *listing, const Association *association)
{
    json_t *object = json_object();
    put_text(object, "account", association->account);
    put_text(object, "cluster", listing->list->cluster);
    put_text(object, "partition", association->partition);
    put_text(object, "user", association->user);
    put_integer(object, "id", association->id);
    return object;
}

json_t *association_json(const struct listing *listing, const Association *association)
{
    SCOPED(limit_set, limits);
    SCOPED(buf, qos);
    SCOPED(buf, lineage);
    const struct tree *tree = &listing->tree;
    const Person *person = tree_person(tree, association->user);
    const Association *ranked = tree_priority_source(tree, association);
    bool only_own = listing->flags & WITHOUT_INHERITED;
    json_t *object = place_json(listing, association);
    put(object, "accounting", json_array());
    put_text(object, "comment", association->comment);
    put_text(object, "default.qos", only_own ? association->default_qos : tree_default_qos(tree, association));
    put_list(object, "flags", association->users_coordinate ? "UsersAreCoords" : "", ",");
    tree_list_limits(tree, association, &limits);
    limits.count = only_own ? association->n_limits : limits.count;
    put_limits(object, listing, limits, association_limits, COUNT(association_limits));
    put_flag(object, "is_default", person && streq(person->default_account, association->account));
    tree_format_lineage(&lineage, tree, association);
    put_text(object, "lineage", lineage.data);
    put_text(object, "parent_account", association->parent);
    put_bound(object, "priority", ranked && (ranked == association || !only_own), ranked ? ranked->priority : 0);
    tree_list_qos(tree, association, &qos);
    put_qos_names(object, "qos", listing, buf_text(&qos));
    put_integer(object, "shares_raw", association->shares);
    return object;
}

static void put_places(json_t *object, const struct listing *listing, const struct association_set *places)
{
    json_t *list = json_array();
    VEC_EACH (place, places)
        json_array_append_new(list, place_json(listing, *place));
    put(object, "associations", list);
}

/* One of `user` and `account` is NULL, and the names stand for that one. */
static void put_coordination(json_t *object, const struct listing *listing, const char *user, const char *account,
                             const struct words *names)
{
    SCOPED(map, seen);
    json_t *list = json_array();
    VEC_EACH (name, names) {
        if (map_get_text(&seen, *name))
            continue;
        const char *direct = text_or(map_get_text(&listing->coordinators, account ? account : *name), "");
        json_t *entry = json_object();
        map_put_text(&seen, *name, entry);
        put_text(entry, "name", *name);
        put_flag(entry, "direct", list_has(direct, user ? user : *name));
        json_array_append_new(list, entry);
    }
    put(object, "coordinators", list);
}

json_t *account_json(const struct listing *listing, const Association *account, const struct association_set *places,
                     const struct words *coordinators)
{
    json_t *object = json_object();
    put_places(object, listing, places);
    put_coordination(object, listing, NULL, account->account, coordinators);
    put_text(object, "description", account->description);
    put_text(object, "name", account->account);
    put_text(object, "organization", account->organization);
    put_list(object, "flags", account->users_coordinate ? "UsersAreCoords" : "", ",");
    return object;
}

json_t *wckey_json(const struct listing *listing, const char *user, const char *key, uint32_t id)
{
    json_t *object = json_object();
    put(object, "accounting", json_array());
    put_text(object, "cluster", listing->list->cluster);
    put_integer(object, "id", id);
    put_text(object, "name", key);
    put_text(object, "user", user);
    put(object, "flags", json_array());
    return object;
}

json_t *user_json(const struct listing *listing, const Person *person, const struct association_set *places,
                  const struct words *coordinated)
{
    SCOPED(arena, arena);
    SCOPED(words, keys);
    const Association *home = tree_find(&listing->tree, person->default_account, person->name, "");
    const Qos *qos = places->count ? tree_qos(&listing->tree, tree_default_qos(&listing->tree, home)) : NULL;
    json_t *object = json_object(), *wckeys = json_array();
    put_list(object, "administrator_level", record_enum_name(&person__level__descriptor, (int)person->level), ",");
    put_places(object, listing, places);
    put_coordination(object, listing, person->name, NULL, coordinated);
    put_integer(object, "default.qos", qos ? qos->id : 0);
    put_text(object, "default.account", person->default_account);
    put_text(object, "default.wckey", person->default_wckey);
    put_list(object, "flags", "NONE", ",");
    put_text(object, "name", person->name);
    put_text(object, "old_name", "");
    text_split(&arena, person->wckeys, ",", &keys);
    VEC_EACH (key, &keys)
        json_array_append_new(wckeys, wckey_json(listing, person->name, *key, 0));
    put(object, "wckeys", wckeys);
    return object;
}

json_t *qos_json(const struct listing *listing, const Qos *qos)
{
    SCOPED(buf, mode);
    json_t *object = json_object();
    for (const char *at = text_or(qos->preempt_mode, "disabled"); *at; at++)
        buf_printf(&mode, "%c", toupper((unsigned char)*at));
    put_text(object, "description", qos->description);
    put_flags(object, "flags", &flag_words, qos->flags);
    put_integer(object, "id", qos->id);
    put_integer(object, "limits.grace_time", qos->grace_s);
    put_limits(object, listing, (struct limit_set){qos->limits, qos->n_limits}, qos_limits, COUNT(qos_limits));
    put_real_bound(object, "limits.factor", qos->scaling_case, qos->limit_factor);
    put_text(object, "name", qos->name);
    put_qos_names(object, "preempt.list", listing, qos->preempts);
    put_list(object, "preempt.mode", mode.data, ",");
    put_bound(object, "preempt.exempt_time", qos->exemption_case, qos->exempt_s);
    put_number(object, "priority", qos->priority);
    put_real_bound(object, "usage_factor", true, qos->usage_factor);
    put_real_bound(object, "usage_threshold", qos->threshold_case, qos->usage_threshold);
    return object;
}

json_t *accounting_cluster_json(const struct listing *listing)
{
    json_t *object = json_object(), *totals = json_array();
    put_text(object, "controller.host", "localhost");
    put_integer(object, "controller.port", 0);
    put(object, "flags", json_array());
    put_text(object, "name", listing->list->cluster);
    put_text(object, "nodes", "");
    put(object, "associations.root", place_json(listing, tree_account(&listing->tree, ROOT)));
    put_integer(object, "rpc_version", 0);
    VEC_EACH (tres, &listing->catalogue)
        json_array_append_new(totals, catalogued_tres_json(listing, tres, (uint64_t)tres->count));
    put(object, "tres", totals);
    return object;
}
