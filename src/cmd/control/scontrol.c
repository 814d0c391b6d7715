/* scontrol: its options, the table of its commands, and those commands that are too small for a file. */

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cmd/admin/local_nodes.h"
#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/json_output.h"
#include "cmd/common/prompt.h"
#include "cmd/control/scontrol_config.h"
#include "cmd/control/scontrol_daemons.h"
#include "cmd/control/scontrol_jobs.h"
#include "cmd/control/scontrol_nodes.h"
#include "cmd/control/scontrol_processes.h"
#include "cmd/control/scontrol_show.h"
#include "cmd/control/scontrol_update.h"
#include "cmd/control/scontrol_watch.h"
#include "cmd/control/scontrol_words.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/options/help.h"

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct scontrol, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"all", 'a', FLAG(all), "include hidden partitions", "*_ALL"},
    {"clusters,cluster", 'M', "NAME", OPTION_TEXT, offsetof(struct scontrol, clusters), NULL, "this cluster's own name", "SLURM_CLUSTERS"},
    {"details", 'd', FLAG(details), "also show the CPUs and GPUs that jobs have"},
    JSON_OPTION(struct scontrol, json),
    {"oneliner", 'o', FLAG(one_line), "one line for each record"},
    {"quiet", 'Q', FLAG(quiet), "do not say that wait_job has succeeded"},
    {"federation", 0, NULL, OPTION_IGNORED}, 
    {"future", 'F', NULL, OPTION_IGNORED, .differs = "nodes in state FUTURE are always shown"},
    {"hide", 0, NULL, OPTION_IGNORED},
    {"local", 0, NULL, OPTION_IGNORED}, {"sibling", 0, NULL, OPTION_IGNORED},
    {"verbose", 'v', NULL, OPTION_IGNORED},
    {"uid", 'u', "V", OPTION_UNSUPPORTED}, {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "scontrol",
    .operands = "COMMAND",
    .purpose = "Show or change jobs, nodes and the config. The commands are:",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SCONTROL",
    .usage_status = 1,
};

static int reconfigure(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    struct error err;
    if (!has_arguments("reconfigure", count, 0, 0))
        return 1;
    const Message *problems =
        client_call(&scontrol->client, EMPTY_MESSAGE(RECONFIGURE, reconfigure), MESSAGE__BODY_DONE, &err);
    if (problems)
        say_verbatim(problems->done->notes);
    if (!problems || !client_receive(&scontrol->client, MESSAGE__BODY_DONE, ANSWER_WAIT_MS, &err))
        return say_call_failed("slurm_reconfigure", &err);
    const ClusterInfo *cluster = client_describe(&scontrol->client, &err);
    if (!cluster)
        return say_error(NULL, &err);
    /* The new config may have more emulated nodes, and their agents run beside the leader. */
    bool runs_agents = cluster->emulated && leads_from(cluster, scontrol->client.state);
    if (runs_agents && !agents_start(&scontrol->client, cluster, &err))
        return say_error(NULL, &err);
    return 0;
}

static int ping(struct scontrol *scontrol, UNUSED const char *const *words, UNUSED size_t count)
{
    struct error err;
    const ClusterInfo *up = client_describe(&scontrol->client, &err);
    SCOPED(buf, text);
    if (up) {
        config_format_controllers(&text, up);
        print(&text);
    } else {
        print_line("Slurmctld(primary) at %s is DOWN", machine_host_name(&scontrol->client.arena));
        say_hint(&err);
    }
    return up ? 0 : 1;
}

static int write_file(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct error err;
    JobRef ref;
    if (count && count <= 2 && text_abbreviates(words[0], "config", 1))
        return config_write(&scontrol->client, count == 2 ? words[1] : NULL);
    if (count < 2 || count > 3 || !text_abbreviates(words[0], "batch_script", 5) ||
        !job_ref_parse(&scontrol->client.arena, words[1], &ref)) {
        say("error: write takes batch_script JOB [FILE|-], or config [FILE]");
        return 1;
    }
    const Message *answer =
        client_call(&scontrol->client, MESSAGE(GET_SCRIPT, get_script, &ref), MESSAGE__BODY_SCRIPT, &err);
    if (!answer)
        return say_error("job script retrieval failed", &err);
    const char *path = count == 3 ? words[2] : arena_printf(&scontrol->client.arena, "slurm-%u.sh", ref.id);
    SCOPED_FD fd = streq(path, "-") ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0 || !fd_write_all(fd, answer->script.data, answer->script.len)) {
        say("error: cannot write %s: %s", path, strerror(errno));
        return 1;
    }
    if (!streq(path, "-"))
        print_line("batch script for job %u written to %s", ref.id, path);
    return 0;
}

static int version(UNUSED struct scontrol *scontrol, UNUSED const char *const *words, UNUSED size_t count)
{
    return print_version();
}

/* ---- At the prompt, these stand for the options ---- */

static int set_flag(const char *keyword, size_t count, bool *flag, bool value)
{
    if (!has_arguments(keyword, count, 0, 0))
        return 1;
    *flag = value;
    return 0;
}

static int show_all(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    return set_flag("all", count, &scontrol->all, true);
}

static int hide(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    return set_flag("hide", count, &scontrol->all, false);
}

static int show_details(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    return set_flag("details", count, &scontrol->details, true);
}

static int use_one_line(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    return set_flag("oneliner", count, &scontrol->one_line, true);
}

static int be_quiet(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    return set_flag("quiet", count, &scontrol->quiet, true);
}

static int be_verbose(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    return set_flag("verbose", count, &scontrol->quiet, false);
}

static int choose_cluster(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct error err;
    if (!has_arguments("cluster", count, 0, 1))
        return 1;
    return count && !client_check_cluster(&scontrol->client, words[0], &err) ? say_error(NULL, &err) : 0;
}

static int help(struct scontrol *scontrol, const char *const *words, size_t count);

#define OWN_JOBS "only root sees other users' jobs"

/* The first that a word abbreviates is the one that is meant. */
// clang-format off
static const struct verb {
    const char *name;
    size_t shortest;
    int (*run)(struct scontrol *scontrol, const char *const *words, size_t count); /* NULL to take the action */
    const char *usage; /* for --help: what may follow the name, with a newline between its forms; NULL to leave it out */
    ChangeJobs__Action action;
    bool has_json;
    enum support support;
    const char *note;
} verbs[] = {
    {"show", 3, scontrol_show, "job|step|node|partition [NAME]\nconfig|licenses|reservations|topology\n"
                               "hostnames|hostlist|hostlistsorted LIST\naliases|daemons|slurmd", .has_json = true},
    {"update", 1, scontrol_update, "JobId=ID|JobName=NAME|StepId=ID KEY=VALUE...\n"
                                   "NodeName=NODES|PartitionName=NAME|ReservationName=NAME KEY=VALUE..."},
    {"create", 2, scontrol_create_entity, "PartitionName=NAME|ReservationName=NAME KEY=VALUE..."},
    {"delete", 3, scontrol_delete_entity, "PartitionName=NAME|ReservationName=NAME"},

    {"hold", 4, NULL, "JOBS", CHANGE_JOBS__ACTION__HOLD},
    {"holdu", 5, NULL, NULL, CHANGE_JOBS__ACTION__USER_HOLD},
    {"uhold", 2, NULL, "JOBS", CHANGE_JOBS__ACTION__USER_HOLD},
    {"release", 3, NULL, "JOBS", CHANGE_JOBS__ACTION__RELEASE},
    {"requeue", 3, NULL, "[Incomplete] JOBS", CHANGE_JOBS__ACTION__REQUEUE},
    {"requeuehold", 8, NULL, "[Incomplete] [State=SpecialExit] JOBS", CHANGE_JOBS__ACTION__REQUEUE_HOLD},
    {"suspend", 2, NULL, "JOBS", CHANGE_JOBS__ACTION__SUSPEND},
    {"resume", 3, NULL, "JOBS", CHANGE_JOBS__ACTION__RESUME},
    {"top", 3, scontrol_top, "JOBS"},
    {"notify", 1, scontrol_notify, "JOB MESSAGE"},
    {"wait_job", 2, scontrol_wait_job, "JOB"},
    {"completing", 2, scontrol_completing, ""},
    {"listpids", 1, scontrol_list_pids, "[JOB[.STEP]] [NODE]", .has_json = true, .note = OWN_JOBS},
    {"listjobs", 5, scontrol_list_jobs, "[NODE]", .has_json = true, .note = OWN_JOBS},
    {"liststeps", 5, scontrol_list_steps, "[NODE]", .has_json = true, .note = OWN_JOBS},
    {"pidinfo", 3, scontrol_pid_info, "PID", .note = OWN_JOBS},
    {"getaddrs", 8, scontrol_get_addresses, "NODES"},
    {"shutdown", 8, scontrol_shutdown, "[controller]", .note = "it stops the daemons of the controller's machine only"},

    {"write", 5, write_file, "batch_script JOB [FILE|-]\nconfig [FILE]"},

    {"reboot", 3, scontrol_reboot, "[ASAP] [FORCE] [nextstate=RESUME|DOWN] [reason=TEXT] [action=NAME] NODES"},
    {"cancel_reboot", 3, scontrol_cancel_reboot, "NODES"},
    {"power", 3, scontrol_power, "up|down [asap|force] NODES [action=NAME] [reason=TEXT]"},

    {"reconfigure", 3, reconfigure, ""},
    {"ping", 3, ping, ""},
    {"version", 4, version, ""},
    {"help", 2, help},
    {"all", 2, show_all}, {"hide", 2, hide}, {"details", 1, show_details}, {"oneliner", 1, use_one_line},
    {"quiet", 4, be_quiet}, {"verbose", 4, be_verbose}, {"cluster", 2, choose_cluster},
    {"setdebug", 2, .support = WORD_PLUMBING},
    {"setdebugflags", 9, .support = WORD_PLUMBING},
    {"schedloglevel", 3, .support = WORD_PLUMBING},
    {"errnumstr", 2, .support = WORD_MISSING, .note = "only programs that link libslurm see its error numbers"},
    {"fsdampeningfactor", 3, .support = WORD_MISSING, .note = "set FairShareDampeningFactor, and reconfigure"},
    {"getent", 6, .support = WORD_MISSING, .note = "nodes look users up themselves; run getent in the job"},
    {"takeover", 8, .support = WORD_MISSING, .note = "stop the leading controller, and a standby takes over"},
    {"token", 3, .support = WORD_MISSING, .note = "there is no slurmrestd"},
    {"abort", 5, .support = WORD_MISSING},
};
// clang-format on

static int print_help(void)
{
    SCOPED(arena, arena);
    SCOPED(buf, purpose);
    buf_puts(&purpose, syntax.purpose);
    for (const struct verb *verb = verbs; verb < verbs + COUNT(verbs); verb++) {
        SCOPED(words, forms);
        text_split(&arena, text_or(verb->usage, ""), "\n", &forms);
        if (verb->usage && !forms.count)
            buf_printf(&purpose, "\n  %s", verb->name);
        VEC_EACH (form, &forms)
            buf_printf(&purpose, "\n  %s %s", verb->name, *form);
    }
    struct command_syntax whole = syntax;
    whole.purpose = buf_text(&purpose);
    return say_complaint(&(struct parser){.syntax = &whole, .complaint = WANTS_HELP});
}

static int help(UNUSED struct scontrol *scontrol, UNUSED const char *const *words, UNUSED size_t count)
{
    if (!help_is_table())
        return print_help();
    for (const struct verb *verb = verbs; verb < verbs + COUNT(verbs); verb++)
        print_word_row("commands", verb->name, verb->support, verb->note);
    scontrol_print_entities();
    scontrol_print_keys();
    return 0;
}

static int run(void *context, const struct words *words)
{
    struct scontrol *scontrol = context;
    const char *typed = words->items[0];
    struct nearest nearest = {.typed = typed};
    for (const struct verb *verb = verbs; verb < verbs + COUNT(verbs); verb++) {
        nearest_offer(&nearest, verb->name);
        if (!text_abbreviates(typed, verb->name, verb->shortest))
            continue;
        if (verb->support != WORD_SUPPORTED)
            return answer_unsupported("scontrol", verb->name, verb->support, verb->note);
        if (scontrol->json && !verb->has_json) {
            say("error: Berth does not support --json with scontrol %s", verb->name);
            return 1;
        }
        if (verb->run)
            return verb->run(scontrol, words->items + 1, words->count - 1);
        return scontrol_act_on_jobs(scontrol, verb->action, words->items + 1, words->count - 1);
    }
    say_bare("invalid keyword: %s", typed);
    if (nearest.best)
        say("did you mean %s?", nearest.best);
    return 1;
}

static int run_or_repeat(void *context, const struct words *words)
{
    struct scontrol *scontrol = context;
    if (!streq(words->items[0], "!!") || !scontrol->last.count) {
        scontrol->last.count = 0;
        VEC_EACH (word, words)
            VEC_PUSH(&scontrol->last, arena_strdup(&scontrol->client.arena, *word));
    }
    return run(scontrol, &scontrol->last);
}

int scontrol_main(const char *const *words, size_t count)
{
    struct scontrol scontrol = {0};
    struct error err;
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &scontrol};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return parser.complaint == WANTS_HELP ? print_help() : say_complaint(&parser);
    int status;
    if (scontrol.clusters && !client_check_cluster(&scontrol.client, scontrol.clusters, &err))
        status = say_error(NULL, &err);
    else if (parser.operands.count)
        status = run(&scontrol, &parser.operands);
    else
        status = prompt_for_commands(run_or_repeat, &scontrol);
    words_done(&scontrol.last);
    client_done(&scontrol.client);
    return status;
}
