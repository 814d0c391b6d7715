/* berth shell, which is a short way to say an srun. */
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/srun/srun.h"

static const struct command_syntax syntax = {
    .name = "berth shell",
    .operands = "[JOB] [SRUN OPTIONS]",
    .purpose = "Open a shell inside a running job, or in a new one. With no arguments, the new one has one GPU.",
    .prefixes = "",
};

static bool add_job(struct client *client, const char *text, struct words *arguments, struct error *err)
{
    const JobRef *ref;
    const JobInfo *info =
        job_lookup_read_ref(&client->arena, text, &ref, err) ? job_lookup_find(client, ref, err) : NULL;
    if (!info)
        return false;
    if (info->job->state != JOB_STATE__RUNNING)
        return FAIL(err, "job %s is not running; `berth why %s` says why", text, text);
    VEC_PUSH(arguments, arena_printf(&client->arena, "--jobid=%u", info->job->id));
    VEC_PUSH(arguments, "--overlap");
    VEC_PUSH(arguments, "--whole");
    VEC_PUSH(arguments, "--nodes=1");
    VEC_PUSH(arguments, "--ntasks=1");
    return true;
}

static bool add_gpu(struct client *client, struct words *arguments, struct error *err)
{
    const ClusterInfo *cluster = client_describe(client, err);
    bool has_gpus = false;
    for (size_t i = 0; cluster && i < cluster->n_partitions; i++)
        for (size_t j = 0; cluster->partitions[i]->is_default && j < cluster->partitions[i]->n_nodes; j++)
            if (cluster->nodes[cluster->partitions[i]->nodes[j]]->gpus)
                has_gpus = true;
    if (has_gpus)
        VEC_PUSH(arguments, "--gpus=1");
    else if (cluster && cluster->n_hidden_kinds)
        say("the site does not show whether its nodes have GPUs; `berth shell --gpus=1` asks for one");
    return cluster;
}

int shell_main(const char *const *words, size_t count)
{
    SCOPED(client, client);
    SCOPED(words, arguments);
    struct error err;
    bool names_job = count && *words[0] != '-';
    if (count && list_has("--help,-h", words[0]))
        return say_complaint(&(struct parser){.syntax = &syntax, .complaint = WANTS_HELP});
    if ((names_job && !add_job(&client, words[0], &arguments, &err)) || (!count && !add_gpu(&client, &arguments, &err)))
        return say_error(NULL, &err);
    channel_done(&client.channel);
    /* By this name, which salloc gives too, PyTorch Lightning knows that it must start its own processes. */
    VEC_PUSH(&arguments, "--job-name=interactive");
    if (isatty(STDIN_FILENO))
        VEC_PUSH(&arguments, "--pty");
    for (size_t i = names_job; i < count; i++)
        VEC_PUSH(&arguments, words[i]);
    VEC_PUSH(&arguments, text_or(getenv("SHELL"), "/bin/sh"));
    return srun_shell(arguments.items, arguments.count);
}
