/* berth gpus, berth topo, berth drain and berth resume. */
#include "cmd/common/commands.h"
#include "cmd/common/own_node.h"
#include "cmd/inspect/beside_slurm.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/client/client.h"
#include "lib/format/gpus/gpu_table.h"
#include "lib/format/gpus/gpus_json.h"
#include "lib/format/gpus/topo.h"

struct gpus_options {
    bool json, in_full, slurm;
    const char *reason, *from;
};

static const struct option_row list_rows[] = {
    {"from", 0, "FOLDER", OPTION_TEXT, offsetof(struct gpus_options, from), NULL,
     "as --slurm, from saved output of scontrol"},
    {"json", 0, NULL, OPTION_FLAG, offsetof(struct gpus_options, json), NULL, "write JSON"},
    {"long", 'l', NULL, OPTION_FLAG, offsetof(struct gpus_options, in_full), NULL,
     "add each GPU's device file, PCI address and UUID, and list every job of a shared one"},
    {"slurm", 0, NULL, OPTION_FLAG, offsetof(struct gpus_options, slurm), NULL, "ask a cluster that Slurm runs"},
};

static const struct option_row drain_rows[] = {
    {"reason", 0, "TEXT", OPTION_TEXT, offsetof(struct gpus_options, reason), NULL, "why, for everyone to read"},
};

static const struct command_syntax list_syntax = {
    .name = "berth gpus",
    .operands = "",
    .purpose = "List every GPU: what it is, what it is doing and who has it.",
    .rows = list_rows,
    .count = COUNT(list_rows),
    .prefixes = "",
    .usage_status = 2,
};
static const struct command_syntax topo_syntax = {
    .name = "berth topo",
    .operands = "[NODES]",
    .purpose = "Draw a node's sockets, GPUs and links, and who has each GPU.",
    .rows = NULL,
    .count = 0,
    .prefixes = "",
    .usage_status = 2,
};
static const struct command_syntax drain_syntax = {
    .name = "berth drain",
    .operands = "NODE:INDEX...",
    .purpose = "Take GPUs out of service, by index or UUID. Their jobs go on.",
    .rows = drain_rows,
    .count = COUNT(drain_rows),
    .prefixes = "",
    .usage_status = 2,
};
static const struct command_syntax resume_syntax = {
    .name = "berth resume",
    .operands = "NODE:INDEX...",
    .purpose = "Put drained GPUs back in service, by index or UUID.",
    .rows = drain_rows,
    .count = 0,
    .prefixes = "",
    .usage_status = 2,
};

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
    SCOPED(slurm_view, view);
    GpuList of_slurm = GPU_LIST__INIT;
    const GpuList *list;
    if (!options.slurm && !options.from)
        list = client_list_gpus(&client, &err);
    else if (slurm_fetch(options.from, &view, &err))
        list = &of_slurm;
    else
        list = NULL;
    if (!list)
        return say_error(NULL, &err);
    if (list == &of_slurm)
        slurm_list_gpus(&view, &client.arena, &of_slurm);
    if (list == &of_slurm && !list->n_gpus && !view.nodes.count && !options.json) {
        print_line("No job that is shown has a GPU, and the nodes are not shown.");
        return 0;
    }
    if (options.json)
        format_gpu_json(&text, list, clock_wall_ms() / 1000);
    else
        format_gpu_table(&text, list, clock_wall_ms() / 1000, options.in_full);
    print(&text);
    if (!options.json)
        say_notes(list->notes);
    return 0;
}

/* With no name, every node that has GPUs, or else the first. */
static bool draw(struct buf *out, const ClusterInfo *cluster, const GpuList *list, const char *name)
{
    size_t before = out->size;
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        if (name ? streq(cluster->nodes[i]->status->name, name) : cluster->nodes[i]->gpus || (!list->n_gpus && !i)) {
            buf_separate(out, "\n");
            format_topo(out, cluster->nodes[i], list);
        }
    }
    return out->size > before;
}

int topo_main(const char *const *words, size_t count)
{
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    SCOPED(words, names);
    SCOPED(buf, text);
    parser = (struct parser){&topo_syntax};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_limit_operands(&parser, 1))
        return say_complaint(&parser);
    const ClusterInfo *cluster = client_describe(&client, &err);
    const Message *answer = cluster ? client_call(&client, MESSAGE(LIST_GPUS, list_gpus, &(ListGpus)LIST_GPUS__INIT),
                                                  MESSAGE__BODY_GPU_LIST, &err)
                                    : NULL;
    const char *list = parser.operands.count ? parser.operands.items[0] : "";
    if (!answer || !hostlist_expand(&parser.arena, own_node_substitute(&client, list), &names, &err))
        return say_error(NULL, &err);
    for (size_t i = 0; i < MAX(names.count, 1); i++) {
        if (!draw(&text, cluster, answer->gpu_list, names.count ? names.items[i] : NULL) && names.count) {
            say("error: there is no node %s; sinfo -N lists them", names.items[i]);
            return 1;
        }
    }
    print(&text);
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
    VEC_EACH (gpu, &parser.operands)
        if (text_after(*gpu, "localhost:"))
            *gpu = arena_printf(&parser.arena, "%s%s", own_node_substitute(&client, "localhost"), strchr(*gpu, ':'));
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
