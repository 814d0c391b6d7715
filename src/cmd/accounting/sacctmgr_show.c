#include "cmd/accounting/sacctmgr_show.h"

#include "cmd/accounting/sacctmgr_context.h"
#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/policy/sacctmgr/dump.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/policy/sacctmgr/selection.h"

#define LIMITS_OF_USERS "MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"

// clang-format off
static const struct field plain_fields[] = {
    CELL("Account,Acct", "Account", 10), CELL("AdminLevel,Admin", "Admin", 9), CELL("Cluster,Clusters", "Cluster", 10),
    CELL("Comment", "Comment", 20), CELL("ControlHost", "ControlHost", 15), CELL("ControlPort", "ControlPort", 12),
    CELL("Coordinators", "Coord Accounts", 20), CELL("DefaultAccount,DefAcct", "Def Acct", 10),
    CELL("DefaultQOS,DefQOS", "Def QOS", 9), CELL("DefaultWCKey", "Def WCKey", 10),
    CELL("Description,Descr", "Descr", 20), CELL("Duration", "Duration", 13), CELL("Share,Fairshare,Shares", "Share", 9),
    CELL("Flags", "Flags", 20), CELL("GraceTime", "GraceTime", 10), CELL("ID", "ID", 6), CELL("Name", "Name", 10),
    CELL("NodeName", "NodeName", -15), CELL("Organization,Org", "Org", 20), CELL("Partition", "Partition", 10),
    CELL("ParentName,Parent", "ParentName", 10), CELL("ParentID", "ParentID", 8), CELL("Preempt", "Preempt", 10),
    CELL("PreemptExemptTime", "PreemptExemptTime", 19), CELL("PreemptMode", "PreemptMode", 11),
    CELL("Priority", "Priority", 10), CELL("QOS,QOSLevel", "QOS", 20), CELL("Reason", "Reason", 30), CELL("RPC", "RPC", 5),
    CELL("State", "State", 6), CELL("TimeEnd,End", "TimeEnd", 19), CELL("TimeStart,Start", "TimeStart", 19),
    CELL("TRES", "TRES", 20), CELL("Type", "Type", 8), CELL("User,Users", "User", 10),
    CELL("UsageFactor", "UsageFactor", 11), CELL("UsageThreshold", "UsageThres", 10),
};

/* Each shows one resource of a limit. */
static const struct field older_fields[] = {
    CELL("GrpCPUs,GrpCPU", "GrpCPUs", 8), CELL("GrpMem,GrpMemory", "GrpMem", 7), CELL("GrpNodes", "GrpNodes", 8),
    CELL("GrpCPUMins", "GrpCPUMins", 11), CELL("GrpCPURunMins", "GrpCPURunMins", 13),
    CELL("MaxCPUs,MaxCPU,MaxCPUsPerJob", "MaxCPUs", 8), CELL("MaxNodes,MaxNodesPerJob", "MaxNodes", 8),
    CELL("MaxCPUMins,MaxCPUMinsPerJob", "MaxCPUMins", 11), CELL("MaxCPUsPU,MaxCPUsPerUser", "MaxCPUsPU", 9),
    CELL("MaxNodesPU,MaxNodesPerUser", "MaxNodesPU", 10), CELL("MinCPUs,MinCPUsPerJob", "MinCPUs", 8),
};
// clang-format on

struct showing {
    struct sacctmgr *sacctmgr;
    const AccountList *list;
    struct tree tree;
    struct association_set order;
    struct selection selection;
    Setting **where;
    size_t where_count;
    const char *format;
    bool with_associations, with_coordinators, as_tree, own_limits, no_limits, only_defaults, with_subaccounts;
    struct sheet sheet;
    struct error *err;
};

static void showing_done(struct showing *showing)
{
    tree_done(&showing->tree);
    association_set_done(&showing->order);
    sheet_done(&showing->sheet);
}

static void set_limits(struct sheet *sheet, Limit *const *limits, size_t count)
{
    for (Limit__Kind kind = 0; count && (size_t)kind < LIMIT_KINDS; kind++) {
        SCOPED(buf, text);
        limits_format(&text, limits, count, kind);
        sheet_set_text(sheet, limit_kinds[kind].names, buf_text(&text));
    }
    for (const struct field *field = older_fields; field < older_fields + COUNT(older_fields); field++) {
        SCOPED(buf, text);
        Limit__Kind kind;
        const char *tres;
        const Limit *limit =
            limit_kind_named(field->title, &kind, &tres) ? limit_find(limits, count, kind, tres) : NULL;
        if (limit)
            limit_format_value(&text, kind, tres, (double)limit->most);
        sheet_set_text(sheet, field->names, buf_text(&text));
    }
}

static void set_account(struct showing *showing, const Association *account)
{
    SCOPED(buf, coordinators);
    const Accounts *record = showing->tree.record;
    for (size_t i = 0; i < record->n_people; i++)
        if (list_has(record->people[i]->coordinates, account->account))
            buf_printf(&coordinators, "%s%s", coordinators.size ? "," : "", record->people[i]->name);
    sheet_set_text(&showing->sheet, "Account", account->account);
    sheet_set_text(&showing->sheet, "Name", account->account);
    sheet_set_text(&showing->sheet, "Description", account->description);
    sheet_set_text(&showing->sheet, "Organization", account->organization);
    sheet_set_text(&showing->sheet, "Coordinators", buf_text(&coordinators));
}

static void set_person(struct sheet *sheet, const Person *person)
{
    sheet_set_text(sheet, "User", person->name);
    sheet_set_text(sheet, "Name", person->name);
    sheet_set_text(sheet, "DefaultAccount", person->default_account);
    sheet_set_text(sheet, "DefaultWCKey", person->default_wckey);
    sheet_set_text(sheet, "AdminLevel", record_enum_name(&person__level__descriptor, (int)person->level));
    sheet_set_text(sheet, "Coordinators", person->coordinates);
}

static void add_association(struct showing *showing, const Association *association)
{
    SCOPED(buf, qos);
    SCOPED(limit_set, limits);
    struct sheet *sheet = &showing->sheet;
    const struct tree *tree = &showing->tree;
    const Association *parent = tree_parent(tree, association);
    const Association *ranked = tree_priority_source(tree, association);
    const Person *person = tree_person(tree, association->user);
    sheet_add_row(sheet);
    set_account(showing, tree_account(tree, association->account));
    if (person)
        set_person(sheet, person);
    sheet_set(sheet, "Account", "%*s%s", showing->as_tree ? (int)tree_depth(tree, association) : 0, "",
              association->account);
    sheet_set_text(sheet, "Cluster", showing->list->cluster);
    sheet_set_text(sheet, "Partition", association->partition);
    sheet_set_text(sheet, "ParentName", association->parent);
    sheet_set_text(sheet, "Comment", association->comment);
    sheet_set(sheet, "ID", "%u", association->id);
    sheet_set(sheet, "ParentID", "%u", parent ? parent->id : 0);
    sheet_set(sheet, "Share", association->shares == SHARES_OF_PARENT ? "parent" : "%u", association->shares);
    if (ranked && (ranked == association || !showing->own_limits))
        sheet_set(sheet, "Priority", "%u", ranked->priority);
    tree_list_qos(tree, association, &qos);
    sheet_set_text(sheet, "QOS", showing->own_limits ? association->qos : buf_text(&qos));
    sheet_set_text(sheet, "DefaultQOS",
                   showing->own_limits ? association->default_qos : tree_default_qos(tree, association));
    tree_list_limits(tree, association, &limits);
    set_limits(sheet, limits.items, showing->own_limits ? association->n_limits : limits.count);
}

static bool is_chosen(const struct showing *showing, const Association *association)
{
    struct selection selection = showing->selection;
    const Person *person = tree_person(&showing->tree, association->user);
    if (showing->with_subaccounts && tree_is_within(&showing->tree, association, selection.accounts))
        selection.accounts = "";
    return (!showing->only_defaults || (person && streq(person->default_account, association->account))) &&
           selects_association(&selection, &showing->tree, association);
}

static bool list_associations(struct showing *showing)
{
    VEC_EACH (association, &showing->order)
        if (is_chosen(showing, *association))
            add_association(showing, *association);
    return true;
}

/* Each account or user that has a chosen association. */
static void list_owners(struct showing *showing, bool users)
{
    SCOPED(map, seen);
    struct error unused;
    const struct field key = CELL(users ? "User" : "Account", "", 0);
    VEC_EACH (entry, &showing->order) {
        const char *name = users ? (*entry)->user : (*entry)->account;
        if (!*name || !is_chosen(showing, *entry))
            continue;
        if (showing->with_associations) {
            add_association(showing, *entry);
        } else if (!map_get_text(&seen, name)) {
            map_put_text(&seen, name, showing);
            sheet_add_row(&showing->sheet);
            if (users)
                set_person(&showing->sheet, tree_person(&showing->tree, name));
            else
                set_account(showing, tree_account(&showing->tree, name));
        }
    }
    if (!showing->as_tree)
        rows_sort(showing->sheet.rows.items, showing->sheet.rows.count, sizeof(struct map),
                  &(struct field_table){&key, 1}, key.names, &unused);
}

static bool list_accounts(struct showing *showing)
{
    list_owners(showing, false);
    return true;
}

static bool list_users(struct showing *showing)
{
    list_owners(showing, true);
    return true;
}

static void set_span(struct sheet *sheet, const char *name, int64_t seconds)
{
    SCOPED(buf, text);
    format_seconds(&text, seconds, SPAN_FULL);
    sheet_set_text(sheet, name, text.data);
}

static bool list_qos(struct showing *showing)
{
    struct sheet *sheet = &showing->sheet;
    for (size_t i = 0; i < showing->tree.record->n_qos; i++) {
        const Qos *qos = showing->tree.record->qos[i];
        char *mode = arena_strdup(&sheet->arena, text_or(qos->preempt_mode, "cluster"));
        if (!selects_qos(&showing->selection, qos))
            continue;
        text_lower(mode);
        sheet_add_row(sheet);
        sheet_set_text(sheet, "Name", qos->name);
        sheet_set_text(sheet, "Description", qos->description);
        sheet_set_text(sheet, "Flags", flags_text(&sheet->arena, &qos_flag_words, qos->flags));
        sheet_set_text(sheet, "Preempt", qos->preempts);
        sheet_set_text(sheet, "PreemptMode", mode);
        sheet_set(sheet, "ID", "%u", qos->id);
        sheet_set(sheet, "Priority", "%u", qos->priority);
        sheet_set(sheet, "UsageFactor", "%f", qos->usage_factor);
        set_span(sheet, "GraceTime", qos->grace_s);
        if (qos->exemption_case)
            set_span(sheet, "PreemptExemptTime", qos->exempt_s);
        set_limits(sheet, qos->limits, qos->n_limits);
    }
    return true;
}

static bool list_cluster(struct showing *showing)
{
    add_association(showing, tree_account(&showing->tree, ROOT));
    sheet_set_text(&showing->sheet, "ControlHost", "localhost");
    sheet_set_text(&showing->sheet, "ControlPort", "0");
    sheet_set_text(&showing->sheet, "TRES", showing->list->tres);
    return true;
}

/* The first few have the same ids in every Slurm. */
static bool list_tres(struct showing *showing)
{
    static const char *const fixed[] = {"cpu", "mem", "energy", "node", "billing"};
    SCOPED(tres_list, all);
    for (size_t i = 0; i < COUNT(fixed); i++)
        tres_offer(&all, fixed[i], 0);
    if (!tres_parse(showing->list->tres, TRES_COUNTS, &all, showing->err))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i].name;
        const char *slash = strchrnul(name, '/');
        sheet_add_row(&showing->sheet);
        sheet_set(&showing->sheet, "Type", "%.*s", (int)(slash - name), name);
        sheet_set_text(&showing->sheet, "Name", slash + (*slash != '\0'));
        sheet_set(&showing->sheet, "ID", "%zu", i < COUNT(fixed) ? i + 1 : i - COUNT(fixed) + 1001);
    }
    return true;
}

static void add_event(struct showing *showing, const Outage *outage, int64_t now)
{
    SCOPED(buf, start);
    SCOPED(buf, end);
    struct sheet *sheet = &showing->sheet;
    format_date(&start, outage->start_time, "");
    format_date(&end, outage->end_time, "Unknown");
    sheet_add_row(sheet);
    sheet_set_text(sheet, "Cluster", showing->list->cluster);
    sheet_set_text(sheet, "NodeName", outage->node);
    sheet_set_text(sheet, "TimeStart", buf_text(&start));
    sheet_set_text(sheet, "TimeEnd", buf_text(&end));
    const char *state = outage->down ? "DOWN" : "DRAIN";
    sheet_set_text(sheet, "State", outage->planned ? "MAINT" : state);
    sheet_set_text(sheet, "Reason", outage->reason);
    sheet_set_text(sheet, "User", outage->user);
    set_span(sheet, "Duration", (outage->end_time ? outage->end_time : now) - outage->start_time);
}

static bool list_events(struct showing *showing)
{
    SCOPED(words, nodes);
    SCOPED(buf, named);
    int64_t now = clock_wall_ms() / 1000;
    int64_t cuts[] = {date_add(date_floor(now, DATE_DAY), -1, DATE_DAY), now + 1};
    ListUsage request = LIST_USAGE__INIT;
    for (size_t i = 0; i < showing->where_count; i++) {
        const char *key = showing->where[i]->key;
        const char *value = showing->where[i]->value;
        bool is_time = text_abbreviates(key, "Start", 1) || text_abbreviates(key, "End", 1);
        if (is_time) {
            int64_t *cut = text_abbreviates(key, "End", 1) ? &cuts[1] : &cuts[0];
            if (!read_past_time(value, now, cut, showing->err))
                return false;
        } else if (!text_abbreviates(key, "Nodes", 1)) {
            return FAIL(showing->err, "Unknown condition: %s=%s", key, value);
        } else if (!hostlist_expand(&showing->sheet.arena, value, &nodes, showing->err)) {
            return false;
        }
    }
    text_join(&named, nodes.items, nodes.count, ",");
    request.cuts = cuts;
    request.n_cuts = COUNT(cuts);
    request.outages = true;
    const Message *answer = client_call(&showing->sacctmgr->client, MESSAGE(LIST_USAGE, list_usage, &request),
                                        MESSAGE__BODY_USAGE_TABLE, showing->err);
    for (size_t i = 0; answer && i < answer->usage_table->n_outages; i++) {
        const Outage *outage = answer->usage_table->outages[i];
        if (!outage->purged && (!nodes.count || list_has(named.data, outage->node)))
            add_event(showing, outage, now);
    }
    return answer != NULL;
}

// clang-format off
static const struct entity {
    const char *name;
    size_t shortest;
    AccountChange__Entity named; /* what a word with no key names */
    bool (*list)(struct showing *showing);
    const char *fields, *with_associations;
} entities[] = {
    {"accounts", 1, ACCOUNT_CHANGE__ENTITY__ACCOUNT, list_accounts, "Account,Descr,Org",
     "Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,GrpSubmit,GrpWall,GrpCPUMins," LIMITS_OF_USERS},
    {"associations", 2, ACCOUNT_CHANGE__ENTITY__ACCOUNT, list_associations,
     "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,"
     "MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins%13"},
    {"users", 1, ACCOUNT_CHANGE__ENTITY__USER, list_users, "User,DefaultAccount,Admin",
     "Cluster,Account,Partition,Share,Priority," LIMITS_OF_USERS},
    {"qos", 1, ACCOUNT_CHANGE__ENTITY__QOS, list_qos,
     "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThreshold,UsageFactor,GrpTRES,"
     "GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,"
     "MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxJobsPA,MaxSubmitPA,MinTRES"},
    {"clusters", 2, ACCOUNT_CHANGE__ENTITY__CLUSTER, list_cluster,
     "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS"},
    {"tres", 2, ACCOUNT_CHANGE__ENTITY__QOS, list_tres, "Type,Name%15,ID"},
    {"events", 1, ACCOUNT_CHANGE__ENTITY__CLUSTER, list_events, "Cluster,NodeName,TimeStart,TimeEnd,State,Reason,User"},
};
// clang-format on

static bool *find_flag(struct showing *showing, const char *word)
{
    const struct {
        const char *name;
        size_t shortest;
        bool *flag;
    } flags[] = {
        {"WithAssoc", 5, &showing->with_associations},
        {"WithCoordinators", 5, &showing->with_coordinators},
        {"WOPLimits", 4, &showing->own_limits},
        {"WOLimits", 3, &showing->no_limits},
        {"OnlyDefaults", 5, &showing->only_defaults},
        {"WithSubAccounts", 5, &showing->with_subaccounts},
        {"Tree", 4, &showing->as_tree},
    };
    for (size_t i = 0; i < COUNT(flags); i++)
        if (text_abbreviates(word, flags[i].name, flags[i].shortest))
            return flags[i].flag;
    return NULL;
}

static void read_words(struct showing *showing, const char *const *words, size_t count)
{
    struct arena *arena = &showing->sheet.arena;
    for (const char *const *word = words; word < words + count; word++) {
        const char *equals = strchr(*word, '=');
        const char *key = equals ? arena_copy(arena, *word, (size_t)(equals - *word)) : "Name";
        bool *flag = equals ? NULL : find_flag(showing, *word);
        if (flag)
            *flag = true;
        else if (equals && text_abbreviates(key, "Format", 1))
            showing->format = arena_printf(arena, "%s,%s", text_or(showing->format, ""), equals + 1);
        else if (!list_has_ignoring_case("where,WithDeleted,WithRawQOSLevel,WOPInfo", *word))
            settings_add(arena, &showing->where, &showing->where_count, key, equals ? equals + 1 : *word);
    }
}

static bool choose_columns(struct showing *showing, const struct entity *entity, struct columns *columns)
{
    struct arena *arena = &columns->arena;
    bool of_qos = entity->list == list_qos;
    struct field *fields = ARENA_NEW(arena, struct field, COUNT(plain_fields) + LIMIT_KINDS + COUNT(older_fields));
    struct field *end = fields;
    end = mempcpy(end, plain_fields, sizeof(plain_fields));
    for (Limit__Kind kind = 0; (size_t)kind < LIMIT_KINDS; kind++) {
        const char *title = limit_title(arena, kind, of_qos);
        bool is_shorter = !of_qos && limit_kinds[kind].scope == SCOPE_USER;
        *end++ = (struct field)CELL(limit_kinds[kind].names, title,
                                    is_shorter ? (int)strlen(title) : limit_kinds[kind].width);
    }
    end = mempcpy(end, older_fields, sizeof(older_fields));
    if (showing->as_tree)
        fields->width = -20;
    const char *default_fields = arena_printf(arena, "%s,%s,%s", entity->fields,
                                              showing->with_associations ? text_or(entity->with_associations, "") : "",
                                              showing->with_coordinators ? "Coordinators" : "");
    if (showing->no_limits && entity->list == list_associations)
        default_fields = "Cluster,Account,User,Partition";
    return report_columns(&showing->sacctmgr->report, &(struct field_table){fields, (size_t)(end - fields)},
                          text_or(showing->format, default_fields), columns, showing->err);
}

bool sacctmgr_show(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    SCOPED(showing, showing);
    SCOPED(columns, columns);
    const struct entity *entity = entities;
    while (count && entity < entities + COUNT(entities) && !text_abbreviates(words[0], entity->name, entity->shortest))
        entity++;
    if (!count || entity == entities + COUNT(entities))
        return FAIL_HINTED(err, "No valid entity in list command",
                           "Berth shows account, association, user, qos, cluster, tres and event");
    showing = (struct showing){.sacctmgr = sacctmgr, .with_associations = sacctmgr->with_associations, .err = err};
    read_words(&showing, words + 1, count - 1);
    size_t conditions = entity->list == list_events ? 0 : showing.where_count; /* events have conditions of their own */
    if (!selection_read(&showing.sheet.arena, entity->named, showing.where, conditions, &showing.selection, err))
        return false;
    if (!choose_columns(&showing, entity, &columns))
        return false;
    showing.list = client_list_accounts(&sacctmgr->client, false, err);
    if (!showing.list)
        return false;
    tree_index(&showing.tree, showing.list->accounts);
    tree_walk(&showing.tree, &showing.order);
    const char *clusters = showing.selection.clusters;
    if ((!*clusters || list_has_ignoring_case(clusters, showing.list->cluster)) && !entity->list(&showing))
        return false;
    report_print_sheet(&sacctmgr->report, &columns, &showing.sheet);
    return true;
}
