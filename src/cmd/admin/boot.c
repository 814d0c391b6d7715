/* berth boot: what a stand-in for ResumeProgram runs, since an emulated node has no machine to switch on. */
#include "cmd/admin/local_nodes.h"
#include "cmd/common/commands.h"
#include "lib/base/hostlist.h"
#include "lib/statedir/paths.h"
#include "lib/statedir/state.h"

static const struct command_syntax syntax = {
    .name = "berth boot",
    .operands = "NODES",
    .purpose = "Start the agents of emulated nodes afresh, which counts as a boot of those nodes.",
    .usage_status = 2,
};

static bool is_emulated_here(const ClusterInfo *cluster, const char *name)
{
    for (size_t i = 0; cluster->emulated && i < cluster->n_nodes; i++)
        if (streq(cluster->nodes[i]->status->name, name))
            return !cluster->nodes[i]->has_joined;
    return false;
}

static bool boot(struct client *client, const struct words *lists, struct error *err)
{
    SCOPED(words, names);
    if (!lists->count)
        return FAIL(err, "name the nodes, as in `berth boot n[1-2]`");
    VEC_EACH (list, lists)
        if (!hostlist_expand(&client->arena, *list, &names, err))
            return false;
    /* With the lock, no agent is started behind the back of a `berth down`. */
    client->state = state_lock(&client->arena, state_dir_to_use(&client->arena), err);
    const ClusterInfo *cluster = client->state ? client_describe(client, err) : NULL;
    if (!cluster)
        return false;
    VEC_EACH (name, &names)
        if (!is_emulated_here(cluster, *name) || !leads_from(cluster, client->state))
            return FAIL(err, "%s is not an emulated node of this machine", *name);
    return agents_restart(client->state, &names, err);
}

int boot_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    SCOPED(client, client);
    struct error err;
    parser = (struct parser){.syntax = &syntax};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    return boot(&client, &parser.operands, &err) ? 0 : say_error(NULL, &err);
}
