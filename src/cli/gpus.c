/* berth gpus, berth drain and berth resume. */
#include "format/gpus.h"
#include "base/dates.h"
#include "cli/cli.h"
#include "cli/client.h"

enum { READING_WAIT_MS = 5000 };

struct gpus_options {
    bool json, identities;
    const char *reason;
};

static const struct option_row list_rows[] = {
    {"json", 0, NULL, OPTION_FLAG, offsetof(struct gpus_options, json), NULL, "write JSON"},
    {"long", 'l', NULL, OPTION_FLAG, offsetof(struct gpus_options, identities), NULL,
     "add each GPU's device file, PCI address and UUID"},
};

static const struct option_row drain_rows[] = {
    {"reason", 0, "TEXT", OPTION_TEXT, offsetof(struct gpus_options, reason), NULL, "why, for everyone to read"},
};

static const struct command_syntax list_syntax = {"berth gpus",
                                                  "",
                                                  "List every GPU: what it is, what it is doing and who has it.",
                                                  list_rows,
                                                  COUNT(list_rows),
                                                  "",
                                                  .usage_status = 2};
static const struct command_syntax drain_syntax = {
    "berth drain",    "NODE:INDEX...",   "Take GPUs out of service, by index or UUID. Their jobs go on.",
    drain_rows,       COUNT(drain_rows), "",
    .usage_status = 2};
static const struct command_syntax resume_syntax = {
    "berth resume",   "NODE:INDEX...", "Put drained GPUs back in service, by index or UUID.", drain_rows, 0, "",
    .usage_status = 2};

/* If a node is slow to read its GPUs, the list goes without its figures. */
static const Message *fetch(struct client *client, struct error *err)
{
    ListGpus request = LIST_GPUS__INIT;
    request.fresh = true;
    if (!client_send(client, MESSAGE(LIST_GPUS, list_gpus, &request), err))
        return NULL;
    const Message *answer = client_receive(client, MESSAGE__BODY_GPU_LIST, READING_WAIT_MS, err);
    if (answer || !client->timed_out)
        return answer;
    request.fresh = false;
    return client_call(client, MESSAGE(LIST_GPUS, list_gpus, &request), MESSAGE__BODY_GPU_LIST, err);
}

int gpus_main(const char *const *words, size_t count)
{
    struct gpus_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    SCOPED(buf, text);
    parser = (struct parser){&list_syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    const Message *answer = fetch(&client, &err);
    if (!answer)
        return say_error(NULL, &err);
    if (options.json)
        format_gpu_json(&text, answer->gpu_list, clock_wall_ms() / 1000);
    else
        format_gpu_table(&text, answer->gpu_list, clock_wall_ms() / 1000, options.identities);
    print(&text);
    if (!options.json)
        say_notes(answer->gpu_list->notes);
    return 0;
}

static int change(const struct command_syntax *syntax, const char *const *words, size_t count)
{
    struct gpus_options options = {.reason = ""};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    ChangeGpus request = CHANGE_GPUS__INIT;
    parser = (struct parser){syntax, &options};
    request.drain = syntax == &drain_syntax;
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    if (!parser.operands.count || (request.drain && !*options.reason)) {
        say("error: write %s NODE:INDEX%s", syntax->name, request.drain ? " --reason TEXT" : "");
        return syntax->usage_status;
    }
    request.reason = (char *)options.reason;
    RECORD_BORROW(&request, gpus, &parser.operands);
    const Message *answer = client_call(&client, MESSAGE(CHANGE_GPUS, change_gpus, &request), MESSAGE__BODY_DONE, &err);
    if (!answer)
        return say_error(NULL, &err);
    say_notes(answer->done->notes);
    return 0;
}

int drain_main(const char *const *words, size_t count)
{
    return change(&drain_syntax, words, count);
}

int resume_main(const char *const *words, size_t count)
{
    return change(&resume_syntax, words, count);
}
