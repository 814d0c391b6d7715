#include "cmd/control/scontrol_resize.h"

#include <errno.h>

#include "cmd/common/output.h"
#include "lib/base/files.h"
#include "lib/launch/resized.h"

static const struct shell {
    const char *suffix, *set, *between, *unset, *advice;
} shells[] = {
    {"sh", "export", "=", "unset", "For bash or sh shells:  ."},
    {"csh", "setenv", " ", "unsetenv", "For csh shells:         source"},
};

/* The values are numbers and the names of nodes, so they need no more than quotes. */
static bool write_script(const struct shell *shell, const char *path, const struct env *env)
{
    static const char *const outdated[] = {"SLURM_NPROCS", "SLURM_NTASKS", "SLURM_TASKS_PER_NODE"};
    SCOPED(buf, text);
    VEC_EACH (entry, &env->entries) {
        const char *value = strchr(*entry, '=') + 1;
        buf_printf(&text, "%s %.*s%s'%s'\n", shell->set, (int)(value - 1 - *entry), *entry, shell->between, value);
    }
    for (size_t i = 0; i < COUNT(outdated); i++)
        buf_printf(&text, "%s %s\n", shell->unset, outdated[i]);
    return file_replace(path, buf_text(&text), 0700);
}

static int write_scripts(const JobInfo *info, const char *cluster)
{
    SCOPED(env, env);
    environment_of_resized_job(&env, info->job, info->spec, cluster);
    print_line("To reset Slurm environment variables, execute");
    for (const struct shell *shell = shells; shell < shells + COUNT(shells); shell++) {
        const char *path = arena_printf(&env.arena, "./slurm_job_%u_resize.%s", info->job->id, shell->suffix);
        if (!write_script(shell, path, &env)) {
            say("error: the job has been changed, but %s cannot be written: %s", path, strerror(errno));
            return 1;
        }
        print_line("  %s %s", shell->advice, path);
    }
    return 0;
}

int scontrol_write_resize_scripts(struct scontrol *scontrol, JobFilter *filter)
{
    SCOPED(job_listing, listing);
    struct error err;
    uint32_t own_id;
    if (!parse_u32(text_or(getenv("SLURM_JOB_ID"), ""), &own_id))
        return 0;
    ListJobs request = LIST_JOBS__INIT;
    request.filter = filter;
    if (!client_list(&scontrol->client, MESSAGE(LIST_JOBS, list_jobs, &request), &listing, &err))
        return say_call_failed("slurm_load_jobs", &err);
    VEC_EACH (info, &listing.jobs)
        if (((*info)->job->id == own_id || (*info)->job->het_id == own_id) && job_is_active((*info)->job))
            return write_scripts(*info, listing.view.cluster);
    return 0;
}
