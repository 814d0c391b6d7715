/* berth emulate load and berth emulate fault: work and errors for GPUs that are not there. */
#include <poll.h>

#include "cmd/common/commands.h"
#include "cmd/common/own_node.h"
#include "lib/base/dates.h"
#include "lib/base/units.h"
#include "lib/client/client.h"
#include "lib/client/supervisor.h"
#include "lib/model/xids.h"
#include "lib/statedir/paths.h"

/* The card has fallen off the bus. */
enum { DEFAULT_XID = 79 };
enum { MOST_COMPONENTS = 1024 };

#define LOAD_OPTIONS "busy,memory,hung,for"

struct emulate_options {
    uint32_t percent, xid;
    uint64_t mem_mb;
    int64_t for_ms;
    bool hung;
};

static bool read_busy(struct parser *parser, const char *value)
{
    uint64_t percent;
    const char *at = value;
    if (!scan_number(&at, 100, &percent) || (*at && !streq(at, "%")))
        return parser_reject(parser, value, "a percentage from 0 to 100");
    ((struct emulate_options *)parser->record)->percent = (uint32_t)percent;
    return true;
}

static bool read_memory(struct parser *parser, const char *value)
{
    return parse_decimal_megabytes(value, &((struct emulate_options *)parser->record)->mem_mb) ||
           parser_reject(parser, value, "a size such as 500M or 5G");
}

static bool read_for(struct parser *parser, const char *value)
{
    char *end;
    double seconds = strtod(value, &end);
    if (end == value || value[strspn(value, "0123456789.")] || *end || seconds > UINT32_MAX)
        return parser_reject(parser, value, "a number of seconds, such as 30 or 0.5");
    ((struct emulate_options *)parser->record)->for_ms = (int64_t)(seconds * 1000);
    return true;
}

static bool read_xid(struct parser *parser, const char *value)
{
    uint32_t *xid = &((struct emulate_options *)parser->record)->xid;
    return (parse_u32(value, xid) && *xid && *xid <= HIGHEST_XID) ||
           parser_reject(parser, value, "a number from 1 to 999");
}

static const struct option_row rows[] = {
    {"busy", 0, "PERCENT", OPTION_CUSTOM, 0, read_busy,
     "load: how much of the time it keeps each GPU busy; by default 100"},
    {"memory", 0, "SIZE", OPTION_CUSTOM, 0, read_memory,
     "load: what it takes on each GPU, such as 5G; by default nothing"},
    {"hung", 0, NULL, OPTION_FLAG, offsetof(struct emulate_options, hung), NULL,
     "load: look fully busy, with no memory activity and a flat, low power"},
    {"for", 0, "SECONDS", OPTION_CUSTOM, 0, read_for, "load: end after so long; by default it runs until it is killed"},
    {"xid", 0, "N", OPTION_CUSTOM, 0, read_xid,
     "fault: the driver's error; by default 79, a card that has fallen off the bus"},
};

static const struct command_syntax syntax = {
    .name = "berth emulate",
    .operands = "load | fault NODE:GPU",
    .purpose = "In a job, act as a program on its emulated GPUs; or break one of them.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 2,
};

/* NULL if no such variable is set. */
static char *visible_gpus(void)
{
    static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
                                            "GPU_DEVICE_ORDINAL"};
    for (size_t i = 0; i < COUNT(variables); i++)
        if (getenv(variables[i]))
            return getenv(variables[i]);
    return NULL;
}

static bool call(struct channel *supervisor, const Message *request, struct error *err)
{
    SCOPED(arena, arena);
    channel_send(supervisor, request);
    const Message *answer = channel_receive(supervisor, &arena, ANSWER_WAIT_MS);
    if (!answer)
        return FAIL(err, "the job's supervisor does not answer");
    if (answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    return answer->body_case != MESSAGE__BODY_FAILURE;
}

/* A reading counts for all the time since the one before. With one at each end, even a brief load is measured as it
 * was. */
static bool have_gpus_read(struct channel *supervisor, struct error *err)
{
    return call(supervisor, EMPTY_MESSAGE(MEASURE, measure), err);
}

static uint32_t number_in(const char *variable)
{
    uint32_t number;
    return parse_u32(text_or(getenv(variable), ""), &number) ? number : 0;
}

/* Every component of a heterogeneous job is told the first one's id, so each is asked in turn whether this is its own.
 */
static bool begin_load(struct channel *supervisor, EmulatedLoad *load, struct error *err)
{
    SCOPED(arena, arena);
    const char *node = text_or(getenv("SLURMD_NODENAME"), NULL);
    uint32_t first = number_in("SLURM_JOB_ID");
    uint32_t count = MIN(MAX(number_in("SLURM_HET_SIZE"), 1), MOST_COMPONENTS);
    if (!first || !node)
        return FAIL_HINTED(err, "a load must run inside a job, on one of its nodes", "try `srun%s berth emulate load`",
                           first ? "" : " --gpus=1");
    for (uint32_t i = 0; i < count; i++) {
        Job job = JOB__INIT;
        job.id = first + i;
        job.attempt = number_in("SLURM_RESTART_COUNT");
        channel_done(supervisor);
        if (!supervisor_connect(state_dir_to_use(&arena), &job, node, supervisor, err) ||
            !have_gpus_read(supervisor, err))
            continue;
        if (call(supervisor, MESSAGE(EMULATED_LOAD, emulated_load, load), err))
            return true;
        if (err->code != ERR_ACCESS_DENIED)
            return false;
    }
    return false;
}

static void sleep_until(int64_t end_ms)
{
    for (int64_t left_ms; (left_ms = end_ms - clock_steady_ms()) > 0;)
        poll(NULL, 0, (int)MIN(left_ms, INT32_MAX));
}

static bool run_load(const struct emulate_options *options, struct error *err)
{
    SCOPED(channel, supervisor);
    EmulatedLoad load = EMULATED_LOAD__INIT;
    load.percent = options->percent;
    load.mem_mb = options->mem_mb;
    load.hung = options->hung;
    if (visible_gpus()) {
        load.narrowed_case = EMULATED_LOAD__NARROWED_VISIBLE;
        load.visible = visible_gpus();
    }
    if (!begin_load(&supervisor, &load, err) || !have_gpus_read(&supervisor, err))
        return false;
    if (options->for_ms == NEVER) /* a user may have only so many connections */
        channel_done(&supervisor);
    sleep_until(options->for_ms == NEVER ? NEVER : clock_steady_ms() + options->for_ms);
    return have_gpus_read(&supervisor, err);
}

static bool send_fault(const char *gpu, uint32_t xid, struct error *err)
{
    SCOPED(client, client);
    ChangeGpus request = CHANGE_GPUS__INIT;
    if (text_after(gpu, "localhost:"))
        gpu = arena_printf(&client.arena, "%s%s", own_node_substitute(&client, "localhost"), strchr(gpu, ':'));
    request.gpus = (char **)&gpu;
    request.n_gpus = 1;
    request.xid = xid;
    client_outlast_own_job();
    const Message *answer = client_call(&client, MESSAGE(CHANGE_GPUS, change_gpus, &request), MESSAGE__BODY_DONE, err);
    if (answer)
        say_notes(answer->done->notes);
    return answer != NULL;
}

static bool has_option_of_other(const struct parser *parser, bool is_load)
{
    VEC_EACH (use, &parser->journal)
        if (list_has(LOAD_OPTIONS, use->row->names) != is_load)
            return true;
    return false;
}

int emulate_main(const char *const *words, size_t count)
{
    struct emulate_options options = {.percent = 100, .xid = DEFAULT_XID, .for_ms = NEVER};
    struct error err;
    SCOPED(parser, parser);
    parser = (struct parser){.syntax = &syntax, .record = &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    const struct words *operands = &parser.operands;
    bool is_load = operands->count == 1 && streq(operands->items[0], "load");
    bool is_fault = operands->count == 2 && streq(operands->items[0], "fault");
    if ((!is_load && !is_fault) || has_option_of_other(&parser, is_load)) {
        say("error: write berth emulate load [--busy PERCENT] [--memory SIZE] [--hung] [--for SECONDS]");
        say("or berth emulate fault NODE:GPU [--xid N]");
        return syntax.usage_status;
    }
    bool ok = is_load ? run_load(&options, &err) : send_fault(operands->items[1], options.xid, &err);
    return ok ? 0 : say_error(NULL, &err);
}
