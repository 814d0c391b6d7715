/* sacctmgr's commands that change things. The controller checks and makes the changes. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/accounting/sacctmgr_context.h"
#include "cmd/accounting/sacctmgr_show.h"
#include "cmd/common/commands.h"
#include "cmd/common/prompt.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/textfile.h"
#include "lib/policy/sacctmgr/dump.h"

enum { LARGEST_DUMP = 16 << 20 };

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sacctmgr, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"associations", 's', FLAG(with_associations), "list accounts and users with their associations"},
    {"immediate", 'i', FLAG(immediate), "make changes without asking"},
    {"noheader", 'n', FLAG(report.no_header), "leave out the titles"},
    {"parsable", 'p', FLAG(report.parsable), "end each field with |"},
    {"parsable2", 'P', FLAG(report.parsable2), "put | between fields"},
    {"quiet", 'Q', FLAG(quiet), "print only errors"},
    {"readonly", 'r', FLAG(read_only), "refuse to change anything"},
    {"verbose", 'v', NULL, OPTION_IGNORED},
    {"json", 0, "[V]", OPTION_UNSUPPORTED}, {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sacctmgr",
    .operands = "COMMAND",
    .purpose =
        "Show or change accounts, users and QOS. The commands are:\n"
        "  add account|user|qos|coordinator NAMES [KEY=VALUE...]\n"
        "  modify account|user|qos|cluster|job [where] CONDITIONS set KEY=VALUE...\n"
        "  delete account|user|qos|coordinator [where] CONDITIONS\n"
        "  show account|user|association|qos|cluster|tres|event [CONDITIONS] [format=FIELDS] [withassoc] [tree]\n"
        "  dump CLUSTER [File=FILE], load FILE\n"
        "  archive dump PurgeJobAfter=AGE\n"
        "An account or a user takes Fairshare, Priority, QOS, DefaultQOS and limits; an account also Parent, "
        "Description\n"
        "and Organization; a user also Account, Partition, DefaultAccount and AdminLevel. A QOS takes Priority, "
        "Flags,\n"
        "Preempt, PreemptMode, PreemptExemptTime, GraceTime, UsageFactor and limits. The limits are GrpJobs,\n"
        "GrpSubmitJobs, GrpTRES, GrpTRESMins, GrpTRESRunMins, GrpWall, MaxJobs, MaxSubmitJobs, MaxTRES, MaxTRESMins,\n"
        "MaxTRESPerNode and MaxWall; a QOS also has MinTRES, and forms that end in PerUser and PerAccount. -1 clears "
        "one.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SACCTMGR",
    .usage_status = 1,
    .lacks = "clear,ping,reconfigure,rollup,shutdown,archive load,show configuration,show federation,show instances,"
             "show problems,show reservations,show resources,show runawayjobs,show stats,show transactions,show wckeys",
};

static bool is_confirmed(const struct sacctmgr *sacctmgr)
{
    static const char question[] = "Would you like to commit changes? (N/y): ";
    char line[16];
    if (sacctmgr->immediate)
        return true;
    fd_write_all(STDOUT_FILENO, question, strlen(question));
    bool yes = fgets(line, sizeof(line), stdin) && (*line == 'y' || *line == 'Y');
    if (!yes)
        print_line(" Changes Discarded");
    return yes;
}

static const Done *ask(struct sacctmgr *sacctmgr, const Message *request, struct error *err)
{
    if (sacctmgr->read_only) {
        error_set(err, "Can't run this command in readonly mode.");
        return NULL;
    }
    const Message *answer = client_call(&sacctmgr->client, request, MESSAGE__BODY_DONE, err);
    return answer ? answer->done : NULL;
}

/* Sends the request if the user agrees. Here and below, a failure with no text has been told already. */
static bool ask_if_confirmed(struct sacctmgr *sacctmgr, const Message *request, struct error *err)
{
    if (!is_confirmed(sacctmgr))
        return FAIL(err, "%s", "");
    return ask(sacctmgr, request, err) != NULL;
}

/* Unless it is to be immediate, the change is first tried, so that the user sees what it would do. */
static bool send_changes(struct sacctmgr *sacctmgr, ChangeAccounts *request, struct error *err)
{
    static const char *const nothing[] = {"new added.", "modified", "deleted", "new added."};
    SCOPED(buf, report);
    request->dry_run = !sacctmgr->immediate;
    const Done *done = ask(sacctmgr, MESSAGE(CHANGE_ACCOUNTS, change_accounts, request), err);
    if (!done)
        return false;
    say_notes(done->warnings);
    if (request->changes[0]->verb == ACCOUNT_CHANGE__VERB__LOAD)
        buf_printf(&report, " Loading %u records\n", done->count);
    buf_add_plain(&report, done->notes, strlen(done->notes));
    if (!sacctmgr->quiet || !sacctmgr->immediate)
        print(&report);
    if (!done->count) {
        print_line(" Nothing %s", nothing[request->changes[0]->verb]);
        return FAIL(err, "%s", "");
    }
    request->dry_run = false;
    if (sacctmgr->immediate)
        return true;
    return ask_if_confirmed(sacctmgr, MESSAGE(CHANGE_ACCOUNTS, change_accounts, request), err);
}

/* In an addition, these say what is added, and all others how. */
static bool names_the_new(AccountChange__Entity entity, const char *key)
{
    if (text_abbreviates(key, "Names", 1) || text_abbreviates(key, "Clusters", 2))
        return true;
    if (text_abbreviates(key, "Accounts", 2) || strcaseeq(key, "Acct"))
        return entity != ACCOUNT_CHANGE__ENTITY__QOS;
    if (text_abbreviates(key, "Users", 1) || text_abbreviates(key, "Partitions", 3))
        return entity == ACCOUNT_CHANGE__ENTITY__USER || entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR;
    return false;
}

static void read_words(struct arena *arena, AccountChange *change, const char *const *words, size_t count)
{
    bool sets = false;
    for (const char *const *word = words; word < words + count; word++) {
        const char *equals = strchr(*word, '=');
        const char *key = equals ? arena_copy(arena, *word, (size_t)(equals - *word)) : "Name";
        if (list_has_ignoring_case("set,where", *word)) {
            sets = strcaseeq(*word, "set");
            continue;
        }
        if (!equals && sets)
            key = *word;
        if (change->verb == ACCOUNT_CHANGE__VERB__ADD ? !names_the_new(change->entity, key) : sets)
            settings_add(arena, &change->set, &change->n_set, key, equals ? equals + 1 : "");
        else
            settings_add(arena, &change->where, &change->n_where, key, equals ? equals + 1 : *word);
    }
}

static bool amend_job(struct sacctmgr *sacctmgr, const AccountChange *change, struct error *err)
{
    AmendJob request = AMEND_JOB__INIT;
    request.settings = change->set;
    request.n_settings = change->n_set;
    for (size_t i = 0; i < change->n_where; i++) {
        const Setting *where = change->where[i];
        if (text_abbreviates(where->key, "Clusters", 1))
            continue;
        bool names_job = text_abbreviates(where->key, "JobID", 1) || streq(where->key, "Name");
        if (!names_job || !parse_u32(where->value, &request.job_id))
            return FAIL(err, "Unknown condition: %s=%s", where->key, where->value);
    }
    if (!request.job_id || !request.n_settings)
        return FAIL(err, "Write: modify job where JobID=ID set Comment=TEXT");
    return ask_if_confirmed(sacctmgr, MESSAGE(AMEND_JOB, amend_job, &request), err);
}

static bool change(struct sacctmgr *sacctmgr, AccountChange__Verb verb, const char *const *words, size_t count,
                   struct error *err)
{
    static const struct {
        const char *name;
        size_t shortest;
    } entities[] = {{"accounts", 1}, {"users", 1}, {"qos", 1}, {"clusters", 2}, {"coordinators", 2}};
    AccountChange one = ACCOUNT_CHANGE__INIT;
    ChangeAccounts request = CHANGE_ACCOUNTS__INIT;
    const char *typed = count ? words[0] : "";
    bool of_job = verb == ACCOUNT_CHANGE__VERB__MODIFY && text_abbreviates(typed, "jobs", 1);
    one.verb = verb;
    while (!strcaseeq(typed, "acct") && (size_t)one.entity < COUNT(entities) &&
           !text_abbreviates(typed, entities[one.entity].name, entities[one.entity].shortest))
        one.entity++;
    if ((size_t)one.entity == COUNT(entities) && !of_job)
        return FAIL_HINTED(err, "No valid entity in that command",
                           "name an account, a user, a qos, a coordinator or the cluster");
    read_words(&sacctmgr->client.arena, &one, words + 1, count - 1);
    request.changes = (AccountChange *[]){&one};
    request.n_changes = 1;
    return of_job ? amend_job(sacctmgr, &one, err) : send_changes(sacctmgr, &request, err);
}

/* Of the words after dump or load. The one with no key is `bare`. */
static bool read_file_words(const char *const *words, size_t count, const char **bare, const char **file,
                            const char **cluster, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (text_after(words[i], "File="))
            *file = text_after(words[i], "File=");
        else if (text_after(words[i], "Cluster="))
            *cluster = text_after(words[i], "Cluster=");
        else if (strcaseeq(words[i], "clean"))
            return FAIL_HINTED(err, "Berth does not support clean", "a load adds and changes; use delete for the rest");
        else if (*bare || strchr(words[i], '='))
            return FAIL(err, "Unknown option: %s", words[i]);
        else
            *bare = words[i];
    }
    return true;
}

static bool dump(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    SCOPED(tree, tree);
    SCOPED(buf, text);
    const char *file = NULL, *cluster = NULL;
    if (!read_file_words(words, count, &cluster, &file, &cluster, err))
        return false;
    if (cluster && !client_check_cluster(&sacctmgr->client, cluster, err))
        return false;
    const AccountList *list = client_list_accounts(&sacctmgr->client, false, err);
    if (!list)
        return false;
    tree_index(&tree, list->accounts);
    dump_write(&text, &tree, list->cluster);
    if (!file)
        file = arena_printf(&sacctmgr->client.arena, "./%s.cfg", list->cluster);
    if (!text_after(file, "/dev/") && !file_replace(file, text.data, 0644))
        return FAIL(err, "cannot write %s: %s", file, strerror(errno));
    if (!sacctmgr->quiet)
        print(&text);
    return true;
}

static bool load(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    SCOPED(buf, text);
    struct account_changes changes = {0};
    ChangeAccounts request = CHANGE_ACCOUNTS__INIT;
    const char *file = NULL, *cluster = NULL, *named;
    if (!read_file_words(words, count, &file, &file, &cluster, err))
        return false;
    if (!file)
        return FAIL(err, "No filename given");
    if (cluster && !client_check_cluster(&sacctmgr->client, cluster, err))
        return false;
    if (!textfile_read(file, LARGEST_DUMP, &text))
        return FAIL(err, "cannot read %s: %s", file, strerror(errno));
    bool ok = dump_read(&sacctmgr->client.arena, buf_text(&text), &changes, &named, err);
    RECORD_BORROW(&request, changes, &changes);
    ok = ok && send_changes(sacctmgr, &request, err);
    if (!ok && *err->text && !sacctmgr->client.lost)
        error_prefix(err, "nothing of %s was loaded: ", file);
    VEC_FREE(&changes);
    return ok;
}

static bool purge(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    struct age span;
    const char *age = count == 2 && strcaseeq(words[0], "dump") ? text_after(words[1], "PurgeJobAfter=") : NULL;
    if (!age || !parse_age(age, &span))
        return FAIL_HINTED(err, "Berth writes no archives, and only purges",
                           "write archive dump PurgeJobAfter=AGE, such as 12months, 30days or 12hours");
    if (!sacctmgr->immediate)
        print_line(" Deleting, for good, the records of jobs that ended more than %s ago", age);
    if (!is_confirmed(sacctmgr))
        return FAIL(err, "%s", "");
    return ask(sacctmgr, MESSAGE(PURGE, purge, age_cutoff(span, clock_wall_ms() / 1000)), err) != NULL;
}

static bool obey(struct sacctmgr *sacctmgr, const char *verb, const char *const *words, size_t count, struct error *err)
{
    if (text_abbreviates(verb, "show", 3) || text_abbreviates(verb, "list", 3))
        return sacctmgr_show(sacctmgr, words, count, err);
    if (text_abbreviates(verb, "add", 2) || text_abbreviates(verb, "create", 2))
        return change(sacctmgr, ACCOUNT_CHANGE__VERB__ADD, words, count, err);
    if (text_abbreviates(verb, "modify", 1) || text_abbreviates(verb, "update", 1))
        return change(sacctmgr, ACCOUNT_CHANGE__VERB__MODIFY, words, count, err);
    if (text_abbreviates(verb, "delete", 3) || text_abbreviates(verb, "remove", 3))
        return change(sacctmgr, ACCOUNT_CHANGE__VERB__DELETE, words, count, err);
    if (text_abbreviates(verb, "dump", 3))
        return dump(sacctmgr, words, count, err);
    if (text_abbreviates(verb, "load", 2))
        return load(sacctmgr, words, count, err);
    if (text_abbreviates(verb, "archive", 3))
        return purge(sacctmgr, words, count, err);
    if (text_abbreviates(verb, "version", 4))
        return !print_version();
    if (text_abbreviates(verb, "help", 2))
        return !say_complaint(&(struct parser){.syntax = &syntax, .complaint = WANTS_HELP});
    error_set(err, "invalid keyword: %s", verb);
    error_hint(err, "sacctmgr --help lists the commands");
    return false;
}

static int run(void *context, const struct words *words)
{
    struct error err = {0};
    if (say_if_lacking(&syntax, words))
        return 1;
    if (obey(context, words->items[0], words->items + 1, words->count - 1, &err))
        return 0;
    if (*err.text)
        say_bare(" error: %s", err.text);
    say_hint(&err);
    return 1;
}

int sacctmgr_main(const char *const *words, size_t count)
{
    struct sacctmgr sacctmgr = {0};
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &sacctmgr};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    int status = parser.operands.count ? run(&sacctmgr, &parser.operands) : prompt_for_commands(run, &sacctmgr);
    client_done(&sacctmgr.client);
    return status;
}
