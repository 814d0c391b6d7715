#include "cmd/submit/cli_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/submit/launch_options.h"
#include "lib/base/files.h"
#include "lib/base/program.h"
#include "lib/hooks/process.h"
#include "lib/launch/environment.h"
#include "lib/launch/het_variables.h"
#include "lib/policy/sacctmgr/dump.h"
#include "lib/statedir/paths.h"
#include "lib/statedir/service_account.h"
#include "lib/wire/channel.h"

enum { LARGEST_FILE = 1 << 20 };

/* A command has one filter for its whole life. */
static struct {
    struct arena arena;
    const char *state;
    ClientHooks *hooks;
    struct channel channel;
    pid_t pid;
} site;

/* The file names code to run, so it counts only if it is the cluster's or the caller's own. */
const ClientHooks *site_hooks(void)
{
    static ClientHooks none = CLIENT_HOOKS__INIT;
    SCOPED(buf, packed);
    struct stat file;
    if (site.hooks)
        return site.hooks;
    site.state = state_dir_to_use(&site.arena);
    SCOPED_FD fd = open(state_client_hooks_file(&site.arena, site.state), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &file) == 0 && uid_is_trusted(file.st_uid) && fd_read_all(fd, LARGEST_FILE, &packed))
        site.hooks = record_unpack(&client_hooks__descriptor, &site.arena, buf_text(&packed), packed.size);
    if (!site.hooks)
        site.hooks = &none;
    return site.hooks;
}

static void stop_filter(void)
{
    if (!site.channel.is_open)
        return;
    channel_done(&site.channel);
    waitpid(site.pid, NULL, 0);
}

/* An error with no text means that the script refused, and has said why itself. */
static const Filter *ask(Filter *request, struct error *err)
{
    if (!site.channel.is_open) {
        int fd = hooks_start(site.state, &site.pid);
        if (fd < 0) {
            error_set(err, "cannot start berth-hooks: %s", strerror(errno));
            return NULL;
        }
        channel_open(&site.channel, fd);
    }
    request->hooks = site.hooks;
    channel_send(&site.channel, MESSAGE(FILTER, filter, request));
    const Message *answer =
        channel_receive(&site.channel, &site.arena, (int)MIN(site.hooks->filter_timeout_s, INT_MAX / 1000) * 1000);
    if (answer && answer->body_case == MESSAGE__BODY_FILTER)
        return answer->filter;
    if (answer && answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    else if (errno == ETIMEDOUT)
        error_set(err, "cli_filter.lua had not finished after %u s, and was stopped", site.hooks->filter_timeout_s);
    else
        error_set(err, "cli_filter.lua ended the process that ran it");
    if (!answer)
        kill(-site.pid, SIGKILL);
    stop_filter();
    return NULL;
}

/* As Slurm shows it to a filter; NULL for nil. */
static const char *shown_value(const struct parser *parser, const struct option_row *row, const char *name)
{
    static const char *const defaults[][2] = {
        {"ntasks", "1"}, {"nodes", "1"}, {"cpus-per-task", "0"}, {"exclusive", "unset"}};
    const JobSpec *spec = &((const struct job_options *)parser->record)->spec;
    const char *given = parser_text_of(parser, row);
    if (!row->value)
        return given ? "set" : "unset";
    if (!given) {
        for (size_t i = 0; i < COUNT(defaults); i++)
            if (streq(name, defaults[i][0]))
                return defaults[i][1];
        return NULL;
    }
    if (streq(name, "time") || streq(name, "time-min")) {
        SCOPED(buf, text);
        format_minutes(&text, streq(name, "time") ? spec->time_limit_min : spec->time_min_min, SPAN_FULL);
        return arena_strdup(&site.arena, text.data);
    }
    if (*given)
        return given;
    return streq(name, "exclusive") ? name : "set";
}

static void describe_options(const struct parser *parser, Filter *request)
{
    const struct command_syntax *syntax = parser->syntax;
    request->known = ARENA_NEW(&site.arena, char *, syntax->count);
    request->given = ARENA_NEW(&site.arena, char *, syntax->count);
    for (const struct option_row *row = syntax->rows; row < syntax->rows + syntax->count; row++) {
        char *name = arena_copy(&site.arena, row->names, strcspn(row->names, ","));
        const char *value = shown_value(parser, row, name);
        request->known[request->n_known++] = name;
        if (parser_find_row(parser, name) != row)
            continue;
        if (value)
            settings_add(&site.arena, &request->options, &request->n_options, name, value);
        if (parser_text_of(parser, row))
            request->given[request->n_given++] = name;
    }
    settings_add(&site.arena, &request->options, &request->n_options, "uid", arena_printf(&site.arena, "%u", getuid()));
    settings_add(&site.arena, &request->options, &request->n_options, "gid", arena_printf(&site.arena, "%u", getgid()));
    request->arguments = ARENA_NEW(&site.arena, char *, 1 + parser->operands.count);
    request->arguments[request->n_arguments++] = (char *)syntax->name;
    VEC_EACH (operand, &parser->operands)
        request->arguments[request->n_arguments++] = (char *)*operand;
}

/* One script serves all three commands, so an option of another is passed over. */
static bool take_changes(struct parser *parser, const Filter *changes, enum option_source source)
{
    for (size_t i = 0; i < changes->n_unset; i++)
        parser_forget(parser, parser_find_row(parser, changes->unset[i]));
    for (size_t i = 0; i < changes->n_options; i++) {
        const struct option_row *row = parser_find_row(parser, changes->options[i]->key);
        const char *value = changes->options[i]->value;
        if (!row)
            continue;
        parser_forget(parser, row);
        bool is_switch = !row->value || option_value_is_optional(row);
        if (is_switch && streq(value, "unset"))
            continue;
        if (!row->value || (is_switch && streq(value, "set")))
            value = "";
        VEC_PUSH(&parser->journal, (struct option_use){.row = row, .value = value, .source = source});
    }
    if (!(changes->n_unset + changes->n_options) || job_options_replay(parser))
        return true;
    error_hint(&parser->err, "%s",
               arena_printf(&parser->arena, "the site's cli_filter.lua changed the options%s%s",
                            *parser->err.hint ? "; " : "", parser->err.hint));
    return false;
}

static bool run_stage(struct parser *parser, Filter__Stage stage, enum option_source source)
{
    Filter request = FILTER__INIT;
    struct error err = {0};
    if (!*site_hooks()->cli_filter)
        return true;
    request.stage = stage;
    describe_options(parser, &request);
    const Filter *changes = ask(&request, &err);
    if (changes)
        return take_changes(parser, changes, source);
    parser_complain(parser, COMPLAINT_ERROR, 1, "%s", text_or(err.text, "cli_filter plugin terminated with error"));
    if (*err.text)
        error_hint(&parser->err, "that script is the site's; tell an administrator");
    return false;
}

bool filter_set_defaults(struct parser *parser)
{
    return run_stage(parser, FILTER__STAGE__SETUP_DEFAULTS, FROM_SITE_DEFAULTS);
}

bool filter_options(struct parser *parser)
{
    return run_stage(parser, FILTER__STAGE__PRE_SUBMIT, FROM_SITE_FILTER) &&
           launch_options_settle(parser, site_hooks());
}

void filter_tell(uint32_t job_id, const Step *step)
{
    Filter request = FILTER__INIT;
    struct error err = {0};
    if (!site.channel.is_open)
        return;
    request.stage = FILTER__STAGE__POST_SUBMIT;
    request.arguments = (char **)&command_name;
    request.n_arguments = 1;
    request.job_id = job_id;
    request.part_case = step ? FILTER__PART_STEP_ID : FILTER__PART__NOT_SET;
    request.step_id = step ? step->id : 0;
    if (!ask(&request, &err) && *err.text)
        say("warning: %s", err.text);
    stop_filter();
}

bool srun_run_hook(const struct parser *parser, const Allocation *allocation, const Step *step, bool is_prolog,
                   struct error *err)
{
    const struct job_options *options = parser->record;
    const ClientHooks *hooks = site_hooks();
    const char *own = is_prolog ? options->prolog : options->epilog;
    const char *path = is_prolog ? hooks->srun_prolog : hooks->srun_epilog;
    if (own)
        path = own;
    SCOPED(env, env);
    if (!*path || strcaseeq(path, "none"))
        return true;
    for (char **variable = environ; *variable; variable++)
        env_put(&env, *variable);
    environment_of_job(&env, allocation->job, allocation->spec, allocation->site->cluster);
    het_variables_set(&env, allocation->job, NULL, 0);
    env_set(&env, "SLURM_STEP_ID", "%u", step->id);
    env_set_text(&env, "SLURM_SCRIPT_CONTEXT", is_prolog ? "prolog_srun" : "epilog_srun");
    return program_run(&(struct program){.title = is_prolog ? "the prolog" : "the epilog",
                                         .paths = path,
                                         .arguments = (char **)parser->operands.items,
                                         .argument_count = parser->operands.count,
                                         .environment = env_array(&env),
                                         .timeout_s = own ? UNLIMITED : hooks->program_timeout_s,
                                         .output_fd = STDOUT_FILENO},
                       err);
}
