#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/srun/broadcast.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"

struct sbcast {
    struct broadcast broadcast;
    const char *job, *nodes;
};

#define OPTION(type, member) type, offsetof(struct sbcast, member), NULL

static bool read_width(struct parser *parser, const char *value)
{
    uint32_t *width = &((struct sbcast *)parser->record)->broadcast.width;
    *width = UINT16_MAX;
    if (strcaseeq(value, "off") || (parse_u32(value, width) && *width))
        return true;
    return parser_reject(parser, value, "a count, or off");
}

// clang-format off
static const struct option_row rows[] = {
    {"force", 'f', NULL, OPTION(OPTION_FLAG, broadcast.replaces), "replace a file that is there", "*_FORCE"},
    {"jobid", 'j', "JOB[.STEP]", OPTION(OPTION_TEXT, job), "whose nodes; by default this job's"},
    {"nodelist", 'w', "NODES", OPTION(OPTION_TEXT, nodes), "only these of them"},
    {"preserve", 'p', NULL, OPTION(OPTION_FLAG, broadcast.preserves), "keep the file's times", "*_PRESERVE"},
    {"timeout", 't', "SECONDS", OPTION(OPTION_COUNT, broadcast.timeout_s), "how long the nodes may stall", "*_TIMEOUT"},
    {"treewidth,fanout", 'F', "COUNT|off", OPTION_CUSTOM, 0, read_width, "how many nodes each one passes it to", "*_FANOUT"},
    {"compress", 'C', "[V]", OPTION_IGNORED}, {"size", 's', "V", OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
    {"exclude", 0, "V", OPTION_UNSUPPORTED}, {"send-libs", 0, "[V]", OPTION_UNSUPPORTED}, {"no-allocation", 'Z', NULL, OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sbcast",
    .operands = "SOURCE DESTINATION",
    .purpose = "Copy a file to each node of a job.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SBCAST",
    .usage_status = 1,
};

static bool list_nodes(const struct sbcast *options, const JobInfo *info, const JobRef *ref, struct arena *arena,
                       struct words *nodes, struct error *err)
{
    SCOPED(words, all);
    SCOPED(buf, list);
    const Step *step = ref->part_case ? job_lookup_running_step(info, ref->step) : NULL;
    if (ref->part_case && !step)
        return FAIL_CODE(err, ERR_INVALID_JOB_ID);
    if (step)
        step_node_names(step, options->nodes ? &all : nodes);
    else
        job_node_names(info->job, options->nodes ? &all : nodes);
    if (!options->nodes)
        return true;
    text_join(&list, all.items, all.count, ",");
    if (!hostlist_expand(arena, options->nodes, nodes, err))
        return false;
    VEC_EACH (node, nodes)
        if (!list_has(buf_text(&list), *node))
            return FAIL(err, "%s is not one of the nodes of job %u", *node, info->job->id);
    if (!nodes->count)
        return FAIL(err, "--nodelist names no node");
    return true;
}

/* A job is RUNNING a moment before its nodes can take a file, or for longer if there are prologs. Each try frees the
 * client's earlier answers. */
static const JobInfo *await_job(struct client *client, const char *text, uint32_t timeout_s, const JobRef **ref,
                                struct error *err)
{
    enum { POLL_MS = 100 };
    int64_t until_ms = timeout_s ? clock_steady_ms() + (int64_t)timeout_s * 1000 : NEVER;
    for (;; poll(NULL, 0, POLL_MS)) {
        if (!job_lookup_read_ref(&client->arena, text, ref, err))
            return NULL;
        const JobInfo *info = job_lookup_find_own_running(client, *ref, err);
        if (!info || !info->job->starting)
            return info;
        if (clock_steady_ms() >= until_ms) {
            error_set(err, "the nodes of job %u are still not ready after %u s", info->job->id, timeout_s);
            return NULL;
        }
        client_done(client);
        *client = (struct client){0};
    }
}

static bool copy(struct client *client, struct sbcast *options, const struct words *files, struct error *err)
{
    SCOPED(words, nodes);
    char dir[PATH_MAX];
    const char *text = text_or(options->job, text_or(getenv("SLURM_JOB_ID"), text_or(getenv("SLURM_JOBID"), NULL)));
    const JobRef *ref;
    if (!text)
        return FAIL(err, "Need a job id to run this command.  Run from within a Slurm job or use the --jobid option.");
    const JobInfo *info = await_job(client, text, options->broadcast.timeout_s, &ref, err);
    if (!info || !list_nodes(options, info, ref, &client->arena, &nodes, err))
        return false;
    if (!getcwd(dir, sizeof(dir)))
        return FAIL(err, "cannot tell which folder this is: %s", strerror(errno));
    options->broadcast.source = files->items[0];
    options->broadcast.destination = broadcast_destination(&client->arena, files->items[0], files->items[1], dir);
    return broadcast_file(client->state, info->job, &nodes, &options->broadcast, err);
}

int sbcast_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    SCOPED(client, client);
    struct sbcast options = {0};
    struct error err;
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count) ||
        (parser.operands.count != 2 &&
         !parser_complain(&parser, COMPLAINT_BARE, 1, "Need two file names, have %zu names", parser.operands.count)))
        return say_complaint(&parser);
    if (!copy(&client, &options, &parser.operands, &err))
        return say_error(NULL, &err);
    return 0;
}
