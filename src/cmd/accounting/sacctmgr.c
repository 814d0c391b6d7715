/* sacctmgr's commands that change things. The controller checks and makes the changes. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/accounting/sacctmgr_context.h"
#include "cmd/accounting/sacctmgr_jobs.h"
#include "cmd/accounting/sacctmgr_service.h"
#include "cmd/accounting/sacctmgr_show.h"
#include "cmd/accounting/sacctmgr_words.h"
#include "cmd/common/commands.h"
#include "cmd/common/json_output.h"
#include "cmd/common/prompt.h"
#include "cmd/common/reference.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/textfile.h"
#include "lib/model/job_fields.h"
#include "lib/options/help.h"
#include "lib/policy/sacctmgr/assignment.h"
#include "lib/policy/sacctmgr/dump.h"
#include "lib/policy/sacctmgr/edit_clean.h"

enum { LARGEST_DUMP = 16 << 20, ANSWER_WAIT_S = 30 };

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sacctmgr, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"associations", 's', FLAG(with_associations), "list accounts and users with their associations"},
    {"immediate", 'i', FLAG(immediate), "make changes without asking"},
    JSON_OPTION(struct sacctmgr, json),
    {"noheader", 'n', FLAG(report.no_header), "leave out the titles"},
    {"parsable", 'p', FLAG(report.parsable), "end each field with |"},
    {"parsable2", 'P', FLAG(report.parsable2), "put | between fields"},
    {"quiet", 'Q', FLAG(quiet), "print only errors"},
    {"readonly", 'r', FLAG(read_only), "refuse to change anything"},
    {"oneliner", 'o', NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
    {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sacctmgr",
    .operands = "COMMAND",
    .purpose = "Show or change accounts, users, QOS and licence servers. The commands are:\n"
               "  add account|user|qos|coordinator|resource NAMES [KEY=VALUE...]\n"
               "  modify account|user|qos|cluster|resource|job [where] CONDITIONS set KEY=VALUE...\n"
               "  delete account|user|qos|coordinator|resource [where] CONDITIONS\n"
               "  show account|user|association|qos|cluster [CONDITIONS] [format=FIELDS] [withassoc] [tree]\n"
               "  show resource|tres|wckey|event|reservation|problem|transaction [CONDITIONS] [format=FIELDS]\n"
               "  show configuration|stats|runawayjobs\n"
               "  dump CLUSTER [File=FILE], load FILE [clean]\n"
               "  archive dump PurgeJobAfter=AGE\n"
               "  ping, clear stats\n"
               "An account or a user takes Fairshare, Priority, QOS, DefaultQOS and limits. An account also takes\n"
               "Parent, Description, Organization and Flags; a user also Account, Partition, DefaultAccount,\n"
               "AdminLevel, WCKeys and NewName. A QOS takes Priority, Flags, Preempt, PreemptMode, PreemptExemptTime,\n"
               "GraceTime, UsageFactor, LimitFactor and limits. The limits are GrpJobs, GrpSubmitJobs, GrpTRES,\n"
               "GrpTRESMins, GrpTRESRunMins, GrpWall, MaxJobs, MaxSubmitJobs, MaxTRES, MaxTRESMins, MaxTRESPerNode\n"
               "and MaxWall; a QOS also has MinTRES, and forms that end in PerUser and PerAccount. -1 clears one.\n"
               "A resource takes Server, Count, Allowed, LastConsumed, ServerType, Description and Flags.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SACCTMGR",
    .usage_status = 1,
    .lacks = "shutdown,archive load,show federation,show instances",
};

typedef bool verb_action(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err);

static bool is_confirmed(const struct sacctmgr *sacctmgr)
{
    SCOPED(buf, question);
    char line[16];
    if (sacctmgr->immediate)
        return true;
    buf_printf(&question, "Would you like to commit changes? (You have %d seconds to decide)\n(N/y): ", ANSWER_WAIT_S);
    print(&question);
    bool is_typed = isatty(STDIN_FILENO);
    bool has_answer = !is_typed || poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, ANSWER_WAIT_S * 1000) > 0;
    bool yes = has_answer && fgets(line, sizeof(line), stdin) && (*line == 'y' || *line == 'Y');
    if (!is_typed || !has_answer)
        print_line("%s", "");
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

/* As in Slurm, it is no failure if the user says no. */
static bool ask_if_confirmed(struct sacctmgr *sacctmgr, const Message *request, struct error *err)
{
    return !is_confirmed(sacctmgr) || ask(sacctmgr, request, err) != NULL;
}

/* Unless it is to be immediate, the change is first tried, so that the user sees what it would do. Here and below, a
 * failure with no text has been told already. */
static bool send_changes(struct sacctmgr *sacctmgr, ChangeAccounts *request, struct error *err)
{
    SCOPED(buf, report);
    request->dry_run = !sacctmgr->immediate;
    const Done *done = ask(sacctmgr, MESSAGE(CHANGE_ACCOUNTS, change_accounts, request), err);
    if (!done)
        return false;
    say_notes(done->warnings);
    if (request->changes[request->n_changes - 1]->verb == ACCOUNT_CHANGE__VERB__LOAD)
        buf_printf(&report, " Loading %u records\n", done->count);
    buf_add_plain(&report, done->notes, strlen(done->notes));
    if (!sacctmgr->quiet || !sacctmgr->immediate || !done->count)
        print(&report);
    if (!done->count)
        return FAIL(err, "%s", "");
    request->dry_run = false;
    return sacctmgr->immediate || ask_if_confirmed(sacctmgr, MESSAGE(CHANGE_ACCOUNTS, change_accounts, request), err);
}

/* In an addition, these say what is added, and all others how. */
static bool names_the_new(AccountChange__Entity entity, const char *key)
{
    static const char *const keys[] = {
        [ACCOUNT_CHANGE__ENTITY__ACCOUNT] = "Ac[counts],Acct",
        [ACCOUNT_CHANGE__ENTITY__USER] = "Ac[counts],Acct,U[sers],Par[titions]",
        [ACCOUNT_CHANGE__ENTITY__COORDINATOR] = "Ac[counts],Acct,U[sers]",
        [ACCOUNT_CHANGE__ENTITY__RESOURCE] = "Res[ources],Ser[vers]",
    };
    return spelling_matches("N[ames],Cl[usters]", key) || (keys[entity] && spelling_matches(keys[entity], key));
}

static void read_words(struct arena *arena, AccountChange *change, const char *const *words, size_t count)
{
    bool sets = false;
    for (size_t i = 0; i < count; i++) {
        struct keyed_word word = keyed_word_read(arena, words[i]);
        if (!word.key && list_has_ignoring_case("set,where", word.value)) {
            sets = strcaseeq(word.value, "set");
            continue;
        }
        if (!word.key)
            word = sets ? (struct keyed_word){word.value, ""} : (struct keyed_word){"Name", word.value};
        if (change->verb == ACCOUNT_CHANGE__VERB__ADD ? !names_the_new(change->entity, word.key) : sets)
            settings_add(arena, &change->set, &change->n_set, word.key, word.value);
        else
            settings_add(arena, &change->where, &change->n_where, word.key, word.value);
    }
}

/* Each job is changed by itself, so a refusal leaves those before it changed. */
static bool amend_jobs(struct sacctmgr *sacctmgr, const AccountChange *change, struct error *err)
{
    SCOPED(numbers, ids);
    SCOPED(buf, report);
    AmendJob request = AMEND_JOB__INIT;
    request.settings = change->set;
    request.n_settings = change->n_set;
    buf_puts(&report, " Modified jobs...\n");
    if (!sacctmgr_find_jobs(&sacctmgr->client, change, &ids, &report, err))
        return false;
    if (!ids.count) {
        print_line(" Nothing modified");
        return FAIL(err, "%s", "");
    }
    if (!sacctmgr->immediate)
        print(&report);
    if (!is_confirmed(sacctmgr))
        return true;
    VEC_EACH (id, &ids) {
        request.job_id = *id;
        if (ask(sacctmgr, MESSAGE(AMEND_JOB, amend_job, &request), err))
            continue;
        if (id > ids.items)
            error_lead(err, "Only the jobs before %u were changed", *id);
        return false;
    }
    if (!sacctmgr->quiet)
        print(&report);
    return true;
}

static bool change(struct sacctmgr *sacctmgr, AccountChange__Verb verb, const char *const *words, size_t count,
                   struct error *err)
{
    static const char *const entities[] = {
        [ACCOUNT_CHANGE__ENTITY__ACCOUNT] = "a[ccounts],acct",
        [ACCOUNT_CHANGE__ENTITY__USER] = "u[sers]",
        [ACCOUNT_CHANGE__ENTITY__QOS] = "q[os]",
        [ACCOUNT_CHANGE__ENTITY__CLUSTER] = "cl[usters]",
        [ACCOUNT_CHANGE__ENTITY__COORDINATOR] = "co[ordinators]",
        [ACCOUNT_CHANGE__ENTITY__RESOURCE] = "r[esources]",
    };
    static const char *const verbs[] = {"add", "modify", "delete"};
    AccountChange one = ACCOUNT_CHANGE__INIT;
    ChangeAccounts request = CHANGE_ACCOUNTS__INIT;
    const char *typed = count ? words[0] : "";
    bool of_job = verb == ACCOUNT_CHANGE__VERB__MODIFY && spelling_matches("j[obs]", typed);
    one.verb = verb;
    while ((size_t)one.entity < COUNT(entities) && !spelling_matches(entities[one.entity], typed))
        one.entity++;
    if (spelling_matches("f[ederations]", typed))
        return FAIL(err, "Berth does not support federations");
    if ((size_t)one.entity == COUNT(entities) && !of_job) {
        error_set(err, "No valid entity in %s command", verbs[verb]);
        error_hint(err, "name an account, a user, a qos, a coordinator, a resource or the cluster");
        return false;
    }
    read_words(&sacctmgr->client.arena, &one, words + 1, count - 1);
    request.changes = (AccountChange *[]){&one};
    request.n_changes = 1;
    return of_job ? amend_jobs(sacctmgr, &one, err) : send_changes(sacctmgr, &request, err);
}

static bool add(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    return change(sacctmgr, ACCOUNT_CHANGE__VERB__ADD, words, count, err);
}

static bool modify(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    return change(sacctmgr, ACCOUNT_CHANGE__VERB__MODIFY, words, count, err);
}

static bool take_away(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    return change(sacctmgr, ACCOUNT_CHANGE__VERB__DELETE, words, count, err);
}

struct file_words {
    const char *file, *cluster, *clean; /* each NULL if it was not given */
};

/* Of the words after dump or load. The one with no key is `bare`. */
static bool read_file_words(struct arena *arena, const char *const *words, size_t count, struct file_words *read,
                            const char **bare, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct keyed_word word = keyed_word_read(arena, words[i]);
        if (word.key && spelling_matches("F[ile]", word.key))
            read->file = word.value;
        else if (word.key && spelling_matches("Clu[ster]", word.key))
            read->cluster = word.value;
        else if (bare == &read->file && strcaseeq(word.key ? word.key : word.value, "clean"))
            read->clean = word.key ? word.value : "";
        else if (*bare || word.key)
            return FAIL(err, "Unknown option: %s", words[i]);
        else
            *bare = word.value;
    }
    return true;
}

static bool is_standard_output(const char *path)
{
    struct stat file, output;
    return stat(path, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 && file.st_dev == output.st_dev &&
           file.st_ino == output.st_ino;
}

/* An earlier dump is replaced in one step, and keeps its mode and the links to it. */
static bool write_dump(const char *path, const struct buf *text)
{
    struct stat old;
    char target[PATH_MAX];
    if (stat(path, &old) != 0)
        return file_replace(path, text->data, 0644);
    if (S_ISREG(old.st_mode))
        return realpath(path, target) && file_replace(target, text->data, old.st_mode & ACCESSPERMS);
    SCOPED_FD device = open(path, O_WRONLY | O_CLOEXEC);
    return device >= 0 && fd_write_all(device, text->data, text->size);
}

static bool dump(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    SCOPED(tree, tree);
    SCOPED(buf, text);
    struct file_words read = {0};
    if (!read_file_words(&sacctmgr->client.arena, words, count, &read, &read.cluster, err))
        return false;
    if (read.cluster && !client_check_cluster(&sacctmgr->client, read.cluster, err))
        return false;
    const AccountList *list = client_list_accounts(&sacctmgr->client, false, err);
    if (!list)
        return false;
    tree_index(&tree, list->accounts);
    dump_write(&text, &tree, list->cluster);
    const char *file = read.file ? read.file : arena_printf(&sacctmgr->client.arena, "./%s.cfg", list->cluster);
    bool only_prints = is_standard_output(file);
    if (!only_prints && !write_dump(file, &text))
        return FAIL(err, "cannot write %s: %s", file, strerror(errno));
    if (only_prints || !sacctmgr->quiet)
        print(&text);
    return true;
}

static AccountChange *cleaning(struct arena *arena, const char *kinds)
{
    AccountChange *change = ARENA_NEW(arena, AccountChange, 1);
    account_change__init(change);
    change->verb = ACCOUNT_CHANGE__VERB__DELETE;
    change->entity = ACCOUNT_CHANGE__ENTITY__CLUSTER;
    settings_add(arena, &change->where, &change->n_where, CLEAN_KEY, kinds);
    return change;
}

static bool load(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    SCOPED(buf, text);
    struct arena *arena = &sacctmgr->client.arena;
    struct account_changes changes = {0};
    ChangeAccounts request = CHANGE_ACCOUNTS__INIT;
    struct file_words read = {0};
    const char *named;
    if (!read_file_words(arena, words, count, &read, &read.file, err))
        return false;
    if (!read.file)
        return FAIL(err, "No filename given");
    if (read.cluster && !client_check_cluster(&sacctmgr->client, read.cluster, err))
        return false;
    if (!textfile_read(read.file, LARGEST_DUMP, &text))
        return FAIL(err, "cannot read %s: %s", read.file, strerror(errno));
    if (read.clean)
        VEC_PUSH(&changes, cleaning(arena, read.clean));
    bool ok = dump_read(arena, buf_text(&text), &changes, &named, err);
    if (ok && read.clean && !read.cluster && *named && !client_check_cluster(&sacctmgr->client, named, err)) {
        error_hint(err, "to replace this cluster's accounts with those of %s, name this one with Cluster=", named);
        ok = false;
    }
    RECORD_BORROW(&request, changes, &changes);
    ok = ok && send_changes(sacctmgr, &request, err);
    if (!ok && *err->text && !sacctmgr->client.lost)
        error_prefix(err, "nothing of %s was loaded: ", read.file);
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
    return ask_if_confirmed(sacctmgr, MESSAGE(PURGE, purge, age_cutoff(span, clock_wall_ms() / 1000)), err);
}

static bool clear(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err)
{
    if (count != 1 || !spelling_matches("s[tats]", words[0]))
        return FAIL_HINTED(err, "No valid entity in clear command", "write clear stats");
    if (sacctmgr->read_only)
        return FAIL(err, "Can't run this command in readonly mode.");
    return sacctmgr_clear_statistics(sacctmgr, err);
}

static bool ping(struct sacctmgr *sacctmgr, UNUSED const char *const *words, UNUSED size_t count, struct error *err)
{
    return sacctmgr_ping(sacctmgr, err);
}

/* Reading slurm.conf again is more than was asked for, and would undo what scontrol has changed. */
static bool reconfigure(UNUSED struct sacctmgr *sacctmgr, UNUSED const char *const *words, UNUSED size_t count,
                        UNUSED struct error *err)
{
    say("nothing was read again: Berth reads slurmdbd.conf along with slurm.conf, on `scontrol reconfigure`");
    return true;
}

static bool be_quiet(struct sacctmgr *sacctmgr, UNUSED const char *const *words, UNUSED size_t count,
                     UNUSED struct error *err)
{
    sacctmgr->quiet = true;
    return true;
}

static bool add_associations(struct sacctmgr *sacctmgr, UNUSED const char *const *words, UNUSED size_t count,
                             UNUSED struct error *err)
{
    sacctmgr->with_associations = true;
    return true;
}

static bool show_version(UNUSED struct sacctmgr *sacctmgr, UNUSED const char *const *words, UNUSED size_t count,
                         UNUSED struct error *err)
{
    return print_version() == 0;
}

static verb_action show_help;

// clang-format off
static const struct verb {
    const char *spellings;
    verb_action *act; /* NULL if there is nothing to do */
    enum support support;
    const char *differs;
} verbs[] = {
    {"ad[d],cr[eate]", add}, {"m[odify],u[pdate]", modify}, {"del[ete],rem[ove]", take_away},
    {"sh[ow],li[st]", sacctmgr_show}, {"dum[p]", dump}, {"lo[ad]", load}, {"cl[ear]", clear}, {"p[ing]", ping},
    {"arc[hive]", purge, WORD_SUPPORTED, "it purges jobs, and writes no archive"},
    {"rec[onfigure]", reconfigure, WORD_PLUMBING}, {"ro[llup]", NULL, WORD_PLUMBING}, {"verb[ose]", NULL, WORD_PLUMBING},
    {"quie[t]", be_quiet}, {"as[sociations]", add_associations}, {"vers[ion]", show_version}, {"he[lp]", show_help},
};
// clang-format on

static bool obey(struct sacctmgr *sacctmgr, const struct words *words, struct error *err)
{
    for (const struct verb *verb = verbs; verb < verbs + COUNT(verbs); verb++)
        if (spelling_matches(verb->spellings, words->items[0]))
            return !verb->act || verb->act(sacctmgr, words->items + 1, words->count - 1, err);
    error_set(err, "invalid keyword: %s", words->items[0]);
    error_hint(err, "sacctmgr --help lists the commands");
    return false;
}

static int run(void *context, const struct words *words)
{
    struct sacctmgr *sacctmgr = context;
    struct error err = {0};
    if (say_if_lacking(&syntax, words))
        return 1;
    if (obey(sacctmgr, words, &err))
        return 0;
    if (sacctmgr->client.lost || (*err.text && err.code != ERR_OTHER))
        return say_error(NULL, &err);
    if (*err.lead)
        say_bare(" %s", err.lead);
    if (*err.text)
        say_bare(" %s", err.text);
    say_hint(&err);
    return 1;
}

static bool show_help(UNUSED struct sacctmgr *sacctmgr, UNUSED const char *const *words, UNUSED size_t count,
                      UNUSED struct error *err)
{
    if (!help_is_table())
        return say_complaint(&(struct parser){.syntax = &syntax, .complaint = WANTS_HELP}) == 0;
    for (const struct verb *verb = verbs; verb < verbs + COUNT(verbs); verb++)
        print_spelt_row("commands", verb->spellings, verb->support, verb->differs);
    for (const struct edit_key_row *key = edit_keys; key < edit_keys + edit_key_count; key++)
        print_spelt_row("add and modify", key->spellings, key->key == EDIT_PASSED_OVER ? WORD_PLUMBING : WORD_SUPPORTED,
                        key->differs);
    EACH_JOB_FIELD (field)
        if (field->sacctmgr[0])
            print_word_row("modify job", field->sacctmgr[0], WORD_SUPPORTED, NULL);
    print_word_row("modify job", "TRES", WORD_MISSING, NULL);
    sacctmgr_print_entities();
    return true;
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
