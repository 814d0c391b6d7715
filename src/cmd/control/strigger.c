/* strigger: sets, lists and clears the programs that the controller runs when something happens. */
#include <sys/stat.h>

#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "lib/client/client.h"
#include "lib/model/trigger.h"

struct strigger_options {
    bool set, get, clear, no_header, quiet, permanent;
    uint32_t events, id, job_id;
    int32_t offset_s;
    const char *nodes, *program, *user, *clusters;
};

static struct strigger_options *options_of(const struct parser *parser)
{
    return parser->record;
}

static bool read_event(struct parser *parser, UNUSED const char *value)
{
    options_of(parser)->events |= keyword_find(&trigger_event_words, parser->row->names)->value;
    return true;
}

static bool read_flags(struct parser *parser, const char *value)
{
    options_of(parser)->permanent = true;
    return text_abbreviates(value, "PERM", 4) || parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid flags %s", value);
}

static bool read_job(struct parser *parser, const char *value)
{
    uint32_t *id = &options_of(parser)->job_id;
    return (parse_u32(value, id) && *id) || parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid jobid %s", value);
}

static bool read_offset(struct parser *parser, const char *value)
{
    uint32_t size;
    if (!parse_u32(value + (*value == '-' || *value == '+'), &size) || size > LARGEST_TRIGGER_OFFSET_S)
        return parser_complain(parser, COMPLAINT_ERROR, 1, "The --offset parameter must be between +/-%d",
                               LARGEST_TRIGGER_OFFSET_S);
    options_of(parser)->offset_s = *value == '-' ? -(int32_t)size : (int32_t)size;
    return true;
}

#define AT(member) offsetof(struct strigger_options, member)
#define FLAG(member) NULL, OPTION_FLAG, AT(member), NULL
#define TEXT(value, member) value, OPTION_TEXT, AT(member), NULL
#define EVENT NULL, OPTION_CUSTOM, 0, read_event
#define NEVER_FIRES(why) "never happens here", .differs = "it never fires, since " why

// clang-format off
static const struct option_row rows[] = {
    {"set", 0, FLAG(set), "add a trigger"},
    {"get", 0, FLAG(get), "list triggers; the other options choose which"},
    {"clear", 0, FLAG(clear), "remove triggers, by --id, --jobid or --user"},
    {"clusters,cluster", 'M', TEXT("NAME", clusters), "this cluster's own name", "SLURM_CLUSTERS"},
    {"flags", 0, "PERM", OPTION_CUSTOM, 0, read_flags, "keep the trigger after it has fired"},
    {"id", 'i', "ID", OPTION_NUMBER, AT(id), NULL, "the trigger with this id"},
    {"jobid", 'j', "JOB", OPTION_CUSTOM, 0, read_job, "this job, or its nodes"},
    {"node", 'n', TEXT("[NODES]", nodes), "these nodes, or any"},
    {"noheader", 'N', FLAG(no_header), "leave out the titles"},
    {"offset", 'o', "SECONDS", OPTION_CUSTOM, 0, read_offset, "run so long after the event; for --time, it may be below 0"},
    {"program", 'p', TEXT("PATH", program), "what to run on the controller, with any arguments"},
    {"quiet", 'Q', FLAG(quiet), "succeed if there is nothing to clear"},
    {"user", 0, TEXT("USER", user), "the triggers that this user has set"},
    {"down", 'd', EVENT, "when a node goes down"},
    {"up", 'u', EVENT, "when a node that was down is back in service"},
    {"drained", 'D', EVENT, "when a node is drained and has no job"},
    {"draining", 0, EVENT, "when a node that has jobs is drained"},
    {"fail", 'F', EVENT, "when a node is set to FAIL"},
    {"resume", 'R', EVENT, "when a node is resumed"},
    {"idle", 'I', EVENT, "when a node has been idle for --offset"},
    {"reconfig", 'r', EVENT, "when the config is read again, or a node's state changes"},
    {"time", 't', EVENT, "when the job reaches its time limit"},
    {"fini", 'f', EVENT, "when the job ends"},
    {"primary_slurmctld_failure", 'a', EVENT, "when another controller takes over from the first"},
    {"primary_slurmctld_resumed_operation", 'A', EVENT, "when the first controller leads again after a restart"},
    {"primary_slurmctld_resumed_control", 'b', EVENT, "when the first controller takes over from another"},
    {"backup_slurmctld_assumed_control", 'C', EVENT, "when another controller than the first takes over"},
    {"backup_slurmctld_resumed_operation", 'c', EVENT, "when such a one leads again after a restart"},
    {"backup_slurmctld_failure", 'B', EVENT, NEVER_FIRES("the leader does not watch those that stand by")},
    {"primary_database_failure", 'h', EVENT, "after a commit has failed", .differs = "it fires only once commits work again"},
    {"primary_database_resumed_operation", 'H', EVENT, "when commits work again"},
    {"primary_slurmdbd_failure", 'g', EVENT, NEVER_FIRES("there is no slurmdbd")},
    {"primary_slurmdbd_resumed_operation", 'G', EVENT, NEVER_FIRES("there is no slurmdbd")},
    {"primary_slurmctld_acct_buffer_full", 'e', EVENT, NEVER_FIRES("there is no slurmdbd")},
    {"burst_buffer", 0, EVENT, NEVER_FIRES("there are no burst buffers")},
    {"verbose", 'v', NULL, OPTION_IGNORED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "strigger",
    .operands = "",
    .purpose = "Have the controller run a program when something happens to a node or a job.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "STRIGGER",
    .usage_status = 1,
};

static const char *find_program_fault(struct arena *arena, const char *program)
{
    struct stat status;
    if (!program)
        return "You must specify a --program value";
    if (*program != '/')
        return "The --program value must start with \"/\"";
    if (stat(arena_copy(arena, program, strcspn(program, " ")), &status) != 0)
        return "Invalid --program value, file not found";
    return S_ISREG(status.st_mode) ? NULL : "Invalid --program value, not regular file";
}

/* NULL if the options go together. */
static const char *find_fault(struct arena *arena, const struct strigger_options *options)
{
    if (options->set + options->get + options->clear != 1)
        return "You must use exactly one of the following options: --set, --get or --clear";
    if (options->clear && !options->id && !options->job_id && !options->user)
        return "You must specify a --id, --jobid, or --user to clear";
    if (!options->set)
        return NULL;
    if (!options->events)
        return "You must specify a trigger";
    if (options->events & (TRIGGER_TIME | TRIGGER_FINI) && !options->job_id)
        return "You must specify a --jobid value";
    return find_program_fault(arena, options->program);
}

static int say_failed(const char *call, const struct error *err)
{
    say_bare("%s: %s", call, err->text);
    if (*err->hint)
        advise("%s", err->hint);
    return 1;
}

static int set(struct client *client, const struct strigger_options *options)
{
    struct error err;
    Trigger trigger = TRIGGER__INIT;
    trigger.events = options->events;
    trigger.job_id = options->job_id;
    trigger.nodes = (char *)text_or(options->nodes, "");
    trigger.offset_s = options->offset_s;
    trigger.program = (char *)options->program;
    trigger.permanent = options->permanent;
    if (!client_call(client, MESSAGE(SET_TRIGGER, set_trigger, &trigger), MESSAGE__BODY_DONE, &err))
        return say_failed("slurm_set_trigger", &err);
    return 0;
}

static int clear(struct client *client, const struct strigger_options *options, uint32_t uid)
{
    struct error err;
    ClearTriggers which = CLEAR_TRIGGERS__INIT;
    which.id = options->id;
    which.job_id = options->job_id;
    which.owner_case = options->user ? CLEAR_TRIGGERS__OWNER_UID : CLEAR_TRIGGERS__OWNER__NOT_SET;
    which.uid = uid;
    if (client_call(client, MESSAGE(CLEAR_TRIGGERS, clear_triggers, &which), MESSAGE__BODY_DONE, &err))
        return 0;
    return options->quiet && err.code == ERR_NO_TRIGGER ? 0 : say_failed("slurm_clear_trigger", &err);
}

/* As in Slurm, --node chooses the triggers that are about nodes, whichever it names. */
static bool is_wanted(const struct strigger_options *options, uint32_t uid, const Trigger *trigger)
{
    if ((options->events && options->events != trigger->events) || (options->user && uid != trigger->uid))
        return false;
    if ((options->id && options->id != trigger->id) || (options->job_id && options->job_id != trigger->job_id))
        return false;
    return !options->nodes || streq(trigger_subject(trigger), "node");
}

static void write_trigger(struct buf *out, const Trigger *trigger)
{
    SCOPED(buf, resource);
    SCOPED(buf, line);
    const char *type = "unknown"; /* of several events */
    for (size_t i = 0; i < trigger_event_words.count; i++)
        if (trigger_event_words.rows[i].value == trigger->events)
            type = trigger_event_words.rows[i].name;
    if (trigger->job_id)
        buf_number(&resource, trigger->job_id);
    else
        buf_puts(&resource, text_or(trigger->nodes, streq(trigger_subject(trigger), "other") ? "(null)" : "*"));
    buf_printf(&line, "%7u %-9s %7s %-35s %6d %-8s %-5s %s", trigger->id, trigger_subject(trigger), resource.data, type,
               trigger->offset_s, trigger->user, trigger->permanent ? "PERM" : "", trigger->program);
    buf_puts_printable(out, line.data);
    buf_puts(out, "\n");
}

static int get(struct client *client, const struct strigger_options *options, uint32_t uid)
{
    SCOPED(buf, text);
    struct error err;
    const Message *answer =
        client_call(client, EMPTY_MESSAGE(LIST_TRIGGERS, list_triggers), MESSAGE__BODY_TRIGGERS, &err);
    if (!answer)
        return say_failed("slurm_get_triggers", &err);
    for (size_t i = 0; i < answer->triggers->n_list; i++) {
        if (!is_wanted(options, uid, answer->triggers->list[i]))
            continue;
        if (!text.size && !options->no_header)
            buf_printf(&text, "TRIG_ID RES_TYPE   RES_ID %-35s OFFSET USER     FLAGS PROGRAM\n", "TYPE");
        write_trigger(&text, answer->triggers->list[i]);
    }
    print(&text);
    return 0;
}

int strigger_main(const char *const *words, size_t count)
{
    struct strigger_options options = {0};
    struct error err;
    uint32_t uid = 0;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    const char *fault = find_fault(&parser.arena, &options);
    JobFilter owner;
    if (!fault && options.user) {
        if (filter_build(&parser.arena, &(struct filter_options){.users = options.user}, &owner, &err) &&
            owner.n_uids == 1)
            uid = owner.uids[0];
        else
            fault = arena_printf(&parser.arena, "Invalid user %s", options.user);
    }
    if (fault) {
        say("error: %s", fault);
        return 1;
    }
    if (options.clusters && !client_check_cluster(&client, options.clusters, &err))
        return say_error(NULL, &err);
    if (options.set)
        return set(&client, &options);
    return options.get ? get(&client, &options, uid) : clear(&client, &options, uid);
}
