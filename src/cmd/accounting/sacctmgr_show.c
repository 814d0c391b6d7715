#include "cmd/accounting/sacctmgr_show.h"

#include "cmd/accounting/sacctmgr_accounts.h"
#include "cmd/accounting/sacctmgr_fields.h"
#include "cmd/accounting/sacctmgr_past.h"
#include "cmd/accounting/sacctmgr_service.h"
#include "cmd/accounting/sacctmgr_words.h"
#include "cmd/common/output.h"
#include "cmd/common/reference.h"
#include "cmd/common/tres_catalogue.h"
#include "lib/policy/sacctmgr/dump.h"

#define LIMITS_OF_USERS "MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"
#define CHOSEN_AS(entity) .is_selected = true, .chosen_as = ACCOUNT_CHANGE__ENTITY__##entity

// clang-format off
static const struct entity {
    const char *spellings;
    lister *list;       /* NULL if it is missing */
    const char *fields; /* by default; NULL if it prints for itself */
    const char *json;   /* the key of its list; NULL if it has no JSON */
    bool is_selected;   /* it takes the conditions of selection.h, for this kind of record: */
    AccountChange__Entity chosen_as;
    const char *bare_key; /* of a word that has none; NULL for Name */
    const char *with_associations, *without_limits; /* fields to add; and to show instead */
    const char *differs;
} entities[] = {
    {"a[ccounts],acct", list_accounts, "Account,Descr,Org", "accounts", CHOSEN_AS(ACCOUNT),
     .with_associations = "Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,GrpSubmit,GrpWall,"
                          "GrpCPUMins," LIMITS_OF_USERS},
    {"as[sociations]", list_associations,
     "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,"
     "MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins", "associations", CHOSEN_AS(ACCOUNT),
     .without_limits = "Cluster,Account,User,Partition"},
    {"cl[usters]", list_cluster,
     "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS",
     "clusters", CHOSEN_AS(CLUSTER), .without_limits = "Cluster,ControlHost,ControlPort,RPC", .differs = "there is one"},
    {"co[nfiguration]", show_configuration, .differs = "only the keys of slurmdbd.conf that Berth reads"},
    {"e[vents]", list_events, "Cluster,NodeName,TimeStart,TimeEnd,State,Reason,User",
     .differs = "those of nodes, and none of the cluster"},
    {"f[ederations]"},
    {"i[nstances]"},
    {"p[roblems]", list_problems, "Cluster,Account,User,Problem", CHOSEN_AS(USER)},
    {"q[os]", list_qos,
     "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThreshold,UsageFactor,GrpTRES,"
     "GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,"
     "MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxTRESRunMinsPA%22,MaxTRESRunMinsPU%22,MaxJobsPA,MaxSubmitPA,MinTRES", "qos",
     CHOSEN_AS(QOS)},
    {"rese[rvations],resv", list_reservations, "Cluster,Name%15,TRES%30,TimeStart,TimeEnd,UnusedWall"},
    {"reso[urces]", list_resources, "Name,Server,Type,Count,LastConsumed,Allocated,ServerType", CHOSEN_AS(RESOURCE)},
    {"ru[nawayjobs],o[rphanjobs],l[ostjobs]", show_runaway_jobs, .differs = "there can be none"},
    {"s[tats]", show_statistics, .differs = "the counts of sdiag"},
    {"t[ransactions],txn", list_transactions, "TimeStamp,Action,Actor,Where,Info",
     .differs = "one for each command, with Where and Info in the command's own words"},
    {"tre[s]", list_tres, "Type,Name%15,ID", "TRES", CHOSEN_AS(RESOURCE), .bare_key = "ID"},
    {"u[sers]", list_users, "User,DefaultAccount,Admin", "users", CHOSEN_AS(USER),
     .with_associations = "Cluster,Account,Partition,Share,Priority," LIMITS_OF_USERS},
    {"w[ckeys]", list_wckeys, "WCKey%10,Cluster,User", "wckeys", CHOSEN_AS(USER), .bare_key = "WCKeys",
     .differs = "those that users were given"},
};

static const struct flag_word {
    const char *spellings;
    unsigned flags;
    enum support support;
} flag_words[] = {
    {"All_C[lusters]", 0, WORD_PLUMBING}, {"All_T[ime]", ALL_TIME}, {"OnlyD[efaults]", ONLY_DEFAULTS}, {"Tree", AS_TREE},
    {"WithA[ssoc]", WITH_ASSOCIATIONS}, {"WithCl[usters]", WITH_CLUSTERS}, {"WithC[oordinators]", WITH_COORDINATORS},
    {"WithD[eleted]", 0, WORD_MISSING}, {"WithF[ed]", WITH_FEDERATION, WORD_PLUMBING}, {"WithR[awQOSLevel]", WITH_RAW_QOS},
    {"WithS[ubAccounts]", WITH_SUBACCOUNTS}, {"WOL[imits]", WITHOUT_LIMITS}, {"WOPL[imits]", WITHOUT_INHERITED},
    {"WOPI[nfo]", WITHOUT_INHERITED | WITHOUT_PARENTS},
};
// clang-format on

static void listing_done(struct listing *listing)
{
    VEC_FREE(&listing->limits);
    tree_done(&listing->tree);
    association_set_done(&listing->order);
    tres_list_done(&listing->catalogue);
    map_done(&listing->coordinators);
    sheet_done(&listing->sheet);
}

static const struct flag_word *find_flag(const char *word)
{
    for (const struct flag_word *flag = flag_words; flag < flag_words + COUNT(flag_words); flag++)
        if (spelling_matches(flag->spellings, word))
            return flag;
    return NULL;
}

static const char *key_of(const struct entity *entity, struct keyed_word word)
{
    if (word.key)
        return entity->list == list_wckeys && spelling_matches("N[ames]", word.key) ? "WCKeys" : word.key;
    if (entity->list == list_associations && !word.value[strspn(word.value, "0123456789,")])
        return "ID";
    return text_or(entity->bare_key, "Name");
}

/* Returns the format that they give, or NULL. */
static const char *read_words(struct listing *listing, const struct entity *entity, const char *const *words,
                              size_t count)
{
    struct arena *arena = &listing->sheet.arena;
    const char *format = NULL;
    for (size_t i = 0; i < count; i++) {
        struct keyed_word word = keyed_word_read(arena, words[i]);
        const struct flag_word *flag = word.key ? NULL : find_flag(word.value);
        if (flag)
            listing->flags |= flag->flags;
        else if (word.key && spelling_matches("F[ormat]", word.key))
            format = arena_printf(arena, "%s,%s", text_or(format, ""), word.value);
        else if (word.key || !strcaseeq(word.value, "where"))
            settings_add(arena, &listing->where, &listing->where_count, key_of(entity, word), word.value);
    }
    return format;
}

static const char *default_format(struct listing *listing, const struct entity *entity)
{
    SCOPED(buf, format);
    unsigned flags = listing->flags;
    buf_puts(&format, (flags & WITHOUT_LIMITS) && entity->without_limits ? entity->without_limits : entity->fields);
    if ((flags & WITH_ASSOCIATIONS) && entity->with_associations)
        buf_printf(&format, ",%s", entity->with_associations);
    if ((flags & WITH_COORDINATORS) && entity->with_associations)
        buf_puts(&format, ",Coordinators");
    if ((flags & WITH_FEDERATION) && entity->list == list_cluster)
        buf_puts(&format, ",Federation,ID,Features,FedState");
    if (entity->list == list_resources)
        buf_puts(&format, flags & WITH_CLUSTERS ? ",Cluster,Allowed,Flags" : ",Flags");
    return arena_strdup(&listing->sheet.arena, format.data);
}

static bool fill(struct listing *listing, const struct entity *entity)
{
    listing->list = client_list_accounts(&listing->sacctmgr->client, false, listing->err);
    if (!listing->list)
        return false;
    tree_index(&listing->tree, listing->list->accounts);
    tree_walk(&listing->tree, &listing->order);
    tres_catalogue_fill(&listing->catalogue, listing->list);
    return !selection_allows(listing->selection.clusters, listing->list->cluster) || entity->list(listing);
}

static bool show_json(struct listing *listing, const struct entity *entity)
{
    SCOPED(buf, text);
    if (!entity->json)
        return FAIL(listing->err, "Berth does not support --json with sacctmgr show %s",
                    spelling_in_full(&listing->sheet.arena, entity->spellings));
    struct json_list list = json_list_begin(&text, entity->json);
    listing->json = &list;
    bool ok = fill(listing, entity);
    listing->json = NULL;
    if (ok) {
        json_list_end(&list, listing->list->cluster);
        print(&text);
    }
    return ok;
}

static bool show_table(struct listing *listing, const struct entity *entity, const char *format)
{
    SCOPED(columns, columns);
    if (!sacctmgr_choose_columns(listing, format ? format : default_format(listing, entity), &columns) ||
        !fill(listing, entity))
        return false;
    VEC_EACH (column, &columns.list)
        if (entity->list == list_wckeys && streq(column->field->title, "WCKeys"))
            ((struct field *)column->field)->title = "WCKey";
    report_print_sheet(&listing->sacctmgr->report, &columns, &listing->sheet);
    return true;
}

bool sacctmgr_show(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    SCOPED(listing, listing);
    const struct entity *entity = entities;
    while (count && entity < entities + COUNT(entities) && !spelling_matches(entity->spellings, words[0]))
        entity++;
    if (!count || entity == entities + COUNT(entities))
        return FAIL_HINTED(err, "No valid entity in list command", "sacctmgr --help lists what Berth shows");
    if (!entity->list)
        return FAIL(err, "Berth does not support sacctmgr show %s",
                    spelling_in_full(&listing.sheet.arena, entity->spellings));
    listing = (struct listing){
        .sacctmgr = sacctmgr, .flags = sacctmgr->with_associations ? WITH_ASSOCIATIONS : 0, .err = err};
    const char *format = read_words(&listing, entity, words + 1, count - 1);
    if (!selection_read(&listing.sheet.arena, entity->chosen_as, listing.where,
                        entity->is_selected ? listing.where_count : 0, &listing.selection, err))
        return false;
    if (sacctmgr->json)
        return show_json(&listing, entity);
    return entity->fields ? show_table(&listing, entity, format) : fill(&listing, entity);
}

void sacctmgr_print_entities(void)
{
    for (const struct entity *entity = entities; entity < entities + COUNT(entities); entity++)
        print_spelt_row("show", entity->spellings, entity->list ? WORD_SUPPORTED : WORD_MISSING, entity->differs);
    for (const struct flag_word *flag = flag_words; flag < flag_words + COUNT(flag_words); flag++)
        print_spelt_row("show: words", flag->spellings, flag->support,
                        flag->support == WORD_MISSING ? "accepted, but nothing that was deleted is listed" : NULL);
    sacctmgr_print_fields();
}
