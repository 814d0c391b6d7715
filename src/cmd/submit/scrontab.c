/* scrontab: a user's table of jobs that recur. Its entries are submitted as batch jobs, and then the table is, so a
 * table with a fault changes nothing. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/submit/cli_filter.h"
#include "cmd/submit/crontab_text.h"
#include "cmd/submit/inheritance.h"
#include "cmd/submit/submission.h"
#include "lib/base/files.h"
#include "lib/base/spawn.h"
#include "lib/base/textfile.h"
#include "lib/model/crontab.h"

struct scrontab_options {
    const char *user;
    bool edit, list, remove;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct scrontab_options, member), NULL

static const struct option_row rows[] = {
    {"edit", 'e', FLAG(edit), "change the table with $VISUAL or $EDITOR"},
    {"list", 'l', FLAG(list), "print the table"},
    {"remove", 'r', FLAG(remove), "remove the table, and cancel its waiting jobs"},
    {"user", 'u', "USER", OPTION_TEXT, offsetof(struct scrontab_options, user), NULL, "another user's table"},
};

static const struct command_syntax syntax = {
    .name = "scrontab",
    .operands = "[FILE | -]",
    .purpose = "Keep a table of batch jobs that run at set times.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SCRONTAB",
    .usage_status = 1,
};

static const char first_table[] =
    "# Each entry is a time and a command. #SCRON lines give the next entry sbatch's options.\n"
    "# A time is minute, hour, day of the month, month and day of the week, or such as @daily.\n"
    "#\n"
    "# #SCRON --time=10 --output=tidy.log\n"
    "# 30 4 * * mon-fri ./tidy.sh\n";

struct owner {
    const char *name, *home;
    uid_t uid;
    gid_t gid;
};

/* ---- Submitting a table ---- */

static bool refuse_option(struct parser *parser, const char *option)
{
    return parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid option found in " CRON_DIRECTIVE " line: %s", option);
}

static bool read_directive(struct parser *parser, const char *line)
{
    static const char *const not_for_entries[] = {"array", "begin", "hold", "test-only", "wait", "wrap"};
    SCOPED(words, words);
    if (!text_split_shell(&parser->arena, line + strlen(CRON_DIRECTIVE), &words))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Unmatched quote in a " CRON_DIRECTIVE " line");
    if (!parser_read(parser, FROM_SCRIPT, words.items, words.count)) {
        bool is_unknown = parser->complaint == COMPLAINT_SYNTAX || parser->complaint >= WANTS_HELP;
        return is_unknown && refuse_option(parser, line + strlen(CRON_DIRECTIVE) + 1);
    }
    for (size_t i = 0; i < COUNT(not_for_entries); i++)
        if (parser_given(parser, not_for_entries[i]) == FROM_SCRIPT)
            return refuse_option(parser, arena_printf(&parser->arena, "--%s", not_for_entries[i]));
    return !parser->operands.count || refuse_option(parser, parser->operands.items[0]);
}

static bool read_options(const struct crontab_entry *entry, struct components *job)
{
    components_add(job, &sbatch_syntax);
    struct parser *parser = &job->items[0]->parser;
    if (!components_start(job, 0))
        return false;
    VEC_EACH (line, &entry->directives)
        if (!read_directive(parser, *line))
            return false;
    parser->source = FROM_SCRIPT;
    return job_options_reconcile(parser) && filter_options(parser) && job_options_finish(parser);
}

/* Only the values that the entry itself gives. This command's own variables may be root's, and are not the job's. */
static bool gather_exports(struct parser *parser, Inheritance *inheritance, struct error *err)
{
    const struct job_options *options = parser->record;
    Inheritance gathered;
    char **own = environ;
    if (!options->export && !options->export_file)
        return true;
    environ = (char *[]){NULL};
    bool ok = inheritance_gather(&parser->arena, options, &gathered, err);
    environ = own;
    if (!ok)
        return false;
    inheritance->environment = gathered.environment;
    inheritance->login_environment = !strcaseeq(text_or(options->export, ""), "NIL");
    return true;
}

/* NULL on failure. The job starts with what a login sets. */
static const Submitted *submit_entry(struct client *client, const struct crontab_entry *entry, struct components *job,
                                     struct error *err)
{
    SCOPED(buf, script);
    struct parser *parser = &job->items[0]->parser;
    struct job_options *options = parser->record;
    const char *name = arena_copy(&parser->arena, entry->command, strcspn(entry->command, " \t"));
    buf_puts(&script, "#!/bin/sh\n# This job was submitted through scrontab\n");
    VEC_EACH (line, &entry->directives)
        buf_printf(&script, "%s\n", *line);
    buf_printf(&script, "# crontab time request was: '%s'\n%s\n", entry->time, entry->command);

    Inheritance inheritance = INHERITANCE__INIT;
    inheritance.login_environment = true;
    inheritance.umask = S_IWGRP | S_IWOTH;
    if (!gather_exports(parser, &inheritance, err))
        return NULL;
    Payload payload = PAYLOAD__INIT;
    payload.script = (ProtobufCBinaryData){script.size, (uint8_t *)script.data};
    payload.inheritance = &inheritance;
    options->spec.cron = (char *)entry->fields;
    return submission_complete(parser, NULL, 0, name, err) ? submit(client, job, &payload, err) : NULL;
}

static bool add_entry(struct client *client, const struct crontab_entry *entry, Crontab *crontab)
{
    SCOPED(components, job);
    struct error err;
    if (!read_options(entry, &job)) {
        say_complaint(&job.items[0]->parser);
        say_bare("There are errors in your crontab.");
        return false;
    }
    const Submitted *submitted = submit_entry(client, entry, &job, &err);
    if (!submitted) {
        say_bare("There was an issue with the job submission on lines %u-%u", entry->lines.items[0] + 1,
                 entry->lines.items[entry->lines.count - 1] + 1);
        say_bare("The error code return was: %s", err.text);
        if (*err.lead || *err.hint)
            say_bare("The error message was: %s", text_or(err.lead, err.hint));
        return false;
    }
    Crontab__Entry *added = crontab->entries[crontab->n_entries++] = ARENA_NEW(&client->arena, Crontab__Entry, 1);
    crontab__entry__init(added);
    added->job_id = submitted->job_id;
    RECORD_BORROW(added, lines, &entry->lines);
    return true;
}

/* If this fails, the controller cancels them after a while. */
static void cancel_jobs(struct client *client, const Crontab *crontab)
{
    struct error unused;
    JobFilter filter = JOB_FILTER__INIT;
    ChangeJobs request = CHANGE_JOBS__INIT;
    request.filter = &filter;
    filter.jobs = ARENA_NEW(&client->arena, JobRef *, crontab->n_entries);
    for (size_t i = 0; i < crontab->n_entries; i++) {
        JobRef *ref = filter.jobs[filter.n_jobs++] = ARENA_NEW(&client->arena, JobRef, 1);
        job_ref__init(ref);
        ref->id = crontab->entries[i]->job_id;
    }
    if (filter.n_jobs)
        client_call(client, MESSAGE(CHANGE_JOBS, change_jobs, &request), MESSAGE__BODY_DONE, &unused);
}

static int put_table(const struct owner *owner, const char *text)
{
    SCOPED(client, client);
    SCOPED(crontab_entries, entries);
    struct error err;
    if (!crontab_text_read(text, &entries, &err)) {
        say_error(NULL, &err);
        say_bare("There are errors in your crontab.");
        return 1;
    }
    Crontab crontab = CRONTAB__INIT;
    crontab.uid = owner->uid;
    crontab.text = (char *)text;
    crontab.entries = ARENA_NEW(&client.arena, Crontab__Entry *, entries.count);
    VEC_EACH (entry, &entries) {
        if (!add_entry(&client, entry, &crontab)) {
            cancel_jobs(&client, &crontab);
            return 1;
        }
    }
    if (!client_call(&client, MESSAGE(PUT_CRONTAB, put_crontab, &crontab), MESSAGE__BODY_DONE, &err))
        return say_error(NULL, &err);
    return 0;
}

static bool become(const struct owner *owner)
{
    if (owner->uid == getuid())
        return true;
    return initgroups(owner->name, owner->gid) == 0 && setgid(owner->gid) == 0 && setuid(owner->uid) == 0;
}

static int put_table_from_home(const struct owner *owner, const char *text)
{
    if (!become(owner))
        say("error: only root can edit the crontab of %s: %s", owner->name, strerror(errno));
    else if (chdir(owner->home) != 0)
        say("error: the jobs would run in %s: %s", owner->home, strerror(errno));
    else
        return put_table(owner, text);
    return 1;
}

/* In a process of its own, so that this one keeps its user and its folder for another try. */
static int install(const struct owner *owner, const struct buf *bytes)
{
    SCOPED(buf, text);
    int status;
    if (!textfile_decode(bytes, &text)) {
        say("error: a crontab must be text");
        return 1;
    }
    pid_t child = fork();
    if (child == 0)
        _exit(put_table_from_home(owner, buf_text(&text)));
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}

/* ---- The verbs ---- */

static int install_file(const struct owner *owner, const char *path)
{
    SCOPED(buf, bytes);
    if (streq(path, "-") ? fd_read_all(STDIN_FILENO, LARGEST_CRONTAB, &bytes)
                         : file_read(path, LARGEST_CRONTAB, &bytes))
        return install(owner, &bytes);
    if (errno == EFBIG)
        say("error: a crontab can have %d bytes", LARGEST_CRONTAB);
    else
        say("fatal: failed to open %s: %s", path, strerror(errno));
    return 1;
}

static bool get_table(const struct owner *owner, struct buf *text)
{
    SCOPED(client, client);
    struct error err;
    const Message *answer =
        client_call(&client, MESSAGE(GET_CRONTAB, get_crontab, owner->uid), MESSAGE__BODY_CRONTAB, &err);
    if (answer)
        buf_puts(text, answer->crontab->text);
    else
        say_error(NULL, &err);
    return answer != NULL;
}

static int list_table(const struct owner *owner)
{
    SCOPED(buf, text);
    SCOPED(buf, shown);
    if (!get_table(owner, &text))
        return 1;
    if (!text.size) {
        say_bare("no crontab for %s", owner->name);
        return 1;
    }
    if (isatty(STDOUT_FILENO))
        buf_add_plain(&shown, text.data, text.size);
    print(shown.size ? &shown : &text);
    return 0;
}

static bool wants_another_try(void)
{
    char answer[64];
    say_bare("Do you want to retry the edit? (y/n)");
    while (fgets(answer, sizeof(answer), stdin))
        if (strchr("yYnN", *answer))
            return strchr("yY", *answer) != NULL;
    return false;
}

static bool run_editor(struct arena *arena, const char *path)
{
    const char *editor = text_or(getenv("VISUAL"), text_or(getenv("EDITOR"), "vi"));
    const char *words[] = {"/bin/sh", "-c", arena_printf(arena, "%s \"$1\"", editor), "sh", path, NULL};
    if (spawn_and_wait(words) == 0)
        return true;
    say("error: the editor %s failed", editor);
    return false;
}

static int edit_table(const struct owner *owner, struct arena *arena)
{
    SCOPED(buf, text);
    if (!isatty(STDIN_FILENO)) {
        say("fatal: Standard input is not a TTY");
        return 1;
    }
    if (!get_table(owner, &text))
        return 1;
    buf_puts(&text, text.size ? "" : first_table);
    char *path = path_join(arena, text_or(getenv("TMPDIR"), "/tmp"), "scrontab-XXXXXX");
    int fd = mkstemp(path);
    if (fd < 0 || !fd_write_all(fd, text.data, text.size) || close(fd) != 0) {
        say("error: cannot write %s: %s", path, strerror(errno));
        return 1;
    }
    while (run_editor(arena, path)) {
        SCOPED(buf, edited);
        bool is_unchanged = file_read(path, LARGEST_CRONTAB, &edited) && streq(buf_text(&edited), text.data);
        if (is_unchanged || install_file(owner, path) == 0) {
            unlink(path);
            return 0;
        }
        if (!wants_another_try())
            break;
    }
    say("the crontab is as it was, and your edit is in %s", path);
    return 1;
}

static bool find_owner(struct arena *arena, const char *user, struct owner *owner)
{
    uint32_t uid = getuid();
    const struct passwd *entry = user ? getpwnam(user) : NULL;
    if (!entry && (!user || parse_u32(user, &uid)))
        entry = getpwuid(uid);
    if (entry)
        *owner = (struct owner){arena_strdup(arena, entry->pw_name), arena_strdup(arena, entry->pw_dir), entry->pw_uid,
                                entry->pw_gid};
    else
        say("fatal: Could not find user %s", user ? user : arena_printf(arena, "%u", uid));
    return entry != NULL;
}

int scrontab_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    struct scrontab_options options = {0};
    struct owner owner;
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_limit_operands(&parser, 1))
        return say_complaint(&parser);
    if (options.edit + options.list + options.remove + parser.operands.count > 1) {
        say("error: give only one of -e, -l, -r and a file");
        return 1;
    }
    if (!find_owner(&parser.arena, options.user, &owner))
        return 1;
    if (options.list)
        return list_table(&owner);
    if (options.remove)
        return put_table(&owner, "");
    if (options.edit || (!parser.operands.count && isatty(STDIN_FILENO)))
        return edit_table(&owner, &parser.arena);
    return install_file(&owner, parser.operands.count ? parser.operands.items[0] : "-");
}
