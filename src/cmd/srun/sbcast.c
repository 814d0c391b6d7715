#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/srun/broadcast.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/options/job_values.h"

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
    {"exclude", 0, "FOLDERS", OPTION(OPTION_TEXT, broadcast.exclude), "those whose libraries --send-libs leaves out, or NONE", "*_EXCLUDE"},
    {"force", 'f', NULL, OPTION(OPTION_FLAG, broadcast.replaces), "replace a file that is there", "*_FORCE"},
    {"jobid", 'j', "JOB[+COMPONENT][.STEP]", OPTION(OPTION_TEXT, job), "whose nodes; by default this job's"},
    {"nodelist", 'w', "NODES", OPTION(OPTION_TEXT, nodes), "only these of them"},
    {"preserve", 'p', NULL, OPTION(OPTION_FLAG, broadcast.preserves), "keep the file's times", "*_PRESERVE"},
    {"send-libs", 0, "[yes|no]", OPTION_CUSTOM, offsetof(struct sbcast, broadcast.send_libs), read_choice, "copy the program's libraries too, into DESTINATION_libs", "*_SEND_LIBS"},
    {"timeout", 't', "SECONDS", OPTION(OPTION_COUNT, broadcast.timeout_s), "how long the nodes may stall", "*_TIMEOUT"},
    {"treewidth,fanout", 'F', "COUNT|off", OPTION_CUSTOM, 0, read_width, "how many nodes each one passes it to", "*_FANOUT"},
    {"compress", 'C', "[V]", OPTION_IGNORED}, {"size", 's', "V", OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
    {"no-allocation", 'Z', NULL, OPTION_UNSUPPORTED},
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

/* The job, or each component of a heterogeneous one that still runs. */
struct audience {
    struct recipients *items;
    size_t count, capacity;
    bool is_starting;
};

static void audience_done(struct audience *audience)
{
    VEC_EACH (to, audience)
        words_done(&to->nodes);
    VEC_FREE(audience);
    audience->is_starting = false;
}

static void add_job(struct audience *audience, const JobInfo *info, const JobRef *ref)
{
    struct recipients to = {.job = info->job};
    const Step *step = ref->part_case ? job_lookup_running_step(info, ref->step) : NULL;
    audience->is_starting |= info->job->starting;
    if (step)
        step_node_names(step, &to.nodes);
    else if (!ref->part_case)
        job_node_names(info->job, &to.nodes);
    if (to.nodes.count)
        VEC_PUSH(audience, to);
}

static bool find_audience(struct client *client, const char *text, struct audience *audience, struct error *err)
{
    const JobRef *ref;
    if (!job_lookup_read_ref(&client->arena, text, &ref, err))
        return false;
    const JobInfo *info = job_lookup_find_own_running(client, ref, err);
    if (!info)
        return false;
    add_job(audience, info, ref);
    uint32_t components = !ref->component_case && ref->id == info->job->het_id ? info->job->het_size : 1;
    JobRef other = *ref;
    other.component_case = JOB_REF__COMPONENT_OFFSET;
    for (other.offset = 1; other.offset < components; other.offset++) {
        info = job_lookup_find_own_running(client, &other, err);
        if (info)
            add_job(audience, info, ref);
        else if (err->code != ERR_ALREADY_DONE)
            return false;
    }
    return audience->count || FAIL_CODE(err, ERR_INVALID_JOB_ID);
}

/* A job is RUNNING a moment before its nodes can take a file, or for longer if there are prologs. Each try frees the
 * client's earlier answers. */
static bool await_audience(struct client *client, const char *text, uint32_t timeout_s, struct audience *audience,
                           struct error *err)
{
    enum { POLL_MS = 100 };
    int64_t until_ms = timeout_s ? clock_steady_ms() + (int64_t)timeout_s * 1000 : NEVER;
    for (;; poll(NULL, 0, POLL_MS)) {
        if (!find_audience(client, text, audience, err))
            return false;
        if (!audience->is_starting)
            return true;
        if (clock_steady_ms() >= until_ms)
            return FAIL(err, "the nodes of job %s are still not ready after %u s", text, timeout_s);
        audience_done(audience);
        client_done(client);
        *client = (struct client){0};
    }
}

/* For --nodelist. A node that is in two components is left in the first. */
static bool keep_to_nodes(struct arena *arena, const char *list, struct audience *audience, struct error *err)
{
    SCOPED(words, names);
    SCOPED(map, unmet);
    if (!hostlist_expand(arena, list, &names, err))
        return false;
    if (!names.count)
        return FAIL(err, "--nodelist names no node");
    VEC_EACH (name, &names)
        map_put_text(&unmet, *name, audience);
    VEC_EACH (to, audience) {
        size_t kept = 0;
        VEC_EACH (node, &to->nodes) {
            if (map_get_text(&unmet, *node))
                to->nodes.items[kept++] = *node;
            map_put_text(&unmet, *node, NULL);
        }
        to->nodes.count = kept;
    }
    VEC_EACH (name, &names)
        if (map_get_text(&unmet, *name))
            return FAIL(err, "%s is not one of the nodes of job %u", *name, audience->items[0].job->id);
    return true;
}

static bool copy(struct client *client, struct sbcast *options, const struct words *files, struct error *err)
{
    SCOPED(audience, audience);
    char dir[PATH_MAX];
    const char *text = text_or(options->job, text_or(getenv("SLURM_JOB_ID"), text_or(getenv("SLURM_JOBID"), NULL)));
    if (!text)
        return FAIL(err, "Need a job id to run this command.  Run from within a Slurm job or use the --jobid option.");
    if (!await_audience(client, text, options->broadcast.timeout_s, &audience, err))
        return false;
    if (options->nodes && !keep_to_nodes(&client->arena, options->nodes, &audience, err))
        return false;
    if (!getcwd(dir, sizeof(dir)))
        return FAIL(err, "cannot tell which folder this is: %s", strerror(errno));
    struct broadcast broadcast = options->broadcast;
    broadcast.to = audience.items;
    broadcast.to_count = audience.count;
    broadcast.source = files->items[0];
    broadcast.destination = broadcast_destination(&client->arena, files->items[0], files->items[1], dir);
    return broadcast_file(client->state, &broadcast, err);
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
