#include "lib/launch/het_variables.h"

#include "lib/launch/environment.h"

#define GROUP_MARK "_HET_GROUP_"
#define OLD_GROUP_MARK "_PACK_GROUP_"

/* These are the same in every component. */
#define SHARED_VARIABLES                                                                                               \
    "SLURM_RESTART_COUNT,SLURM_JOB_START_TIME,SLURM_JOB_END_TIME,SLURM_JOB_UID,SLURM_JOB_GID,SLURM_JOB_USER,"          \
    "SLURM_JOB_GROUP,SLURM_CLUSTER_NAME,SLURM_SUBMIT_DIR,SLURM_SUBMIT_HOST"

static const char *name_of(struct env *env, const char *entry)
{
    return arena_copy(&env->arena, entry, strcspn(entry, "="));
}

/* Where `mark` is in the entry's name, or NULL. */
static const char *find_mark(const char *entry, const char *mark)
{
    return text_after(entry, "SLURM_") ? memmem(entry, strcspn(entry, "="), mark, strlen(mark)) : NULL;
}

static void drop_groups(struct env *env)
{
    for (size_t i = env->entries.count; i--;)
        if (find_mark(env->entries.items[i], GROUP_MARK) || find_mark(env->entries.items[i], OLD_GROUP_MARK))
            VEC_SWAP_OUT(&env->entries, i);
}

static void add_group(struct env *env, const JobInfo *component)
{
    SCOPED(env, own);
    uint32_t group = component->job->id - component->job->het_id;
    environment_of_job(&own, component->job, component->spec, "");
    VEC_EACH (entry, &own.entries) {
        const char *name = name_of(&own, *entry), *value = *entry + strlen(name) + 1;
        if (!text_after(name, "SLURM_") || list_has(SHARED_VARIABLES, name))
            continue;
        /* There are none yet, and env_put() would search thousands for each. */
        VEC_PUSH(&env->entries, arena_printf(&env->arena, "%s" GROUP_MARK "%u=%s", name, group, value));
        VEC_PUSH(&env->entries, arena_printf(&env->arena, "%s" OLD_GROUP_MARK "%u=%s", name, group, value));
    }
}

void het_variables_add_groups(struct env *env, JobInfo *const *components, size_t count)
{
    drop_groups(env);
    for (size_t i = 0; i < count; i++)
        add_group(env, components[i]);
}

static bool describes_job(const struct env *env, const Job *job)
{
    uint32_t id;
    return parse_u32(text_or(env_get(env, "SLURM_JOB_ID" GROUP_MARK "0"), ""), &id) && id == job->het_id;
}

void het_variables_set(struct env *env, const Job *job, JobInfo *const *components, size_t count)
{
    if (!job->het_id && !env_get(env, "SLURM_HET_SIZE"))
        return;
    if (count || !describes_job(env, job))
        het_variables_add_groups(env, components, count);
    env_set_count(env, "SLURM_HET_SIZE", job->het_size);
    env_set_count(env, "SLURM_PACK_SIZE", job->het_size);
    if (!job->het_id)
        return;
    env_set_count(env, "SLURM_JOB_ID", job->het_id);
    env_set_count(env, "SLURM_JOBID", job->het_id);
}

void het_variables_select(struct env *env, uint32_t group)
{
    SCOPED(words, names);
    SCOPED(words, chosen);
    const char *ending = arena_printf(&env->arena, GROUP_MARK "%u=", group);
    VEC_EACH (entry, &env->entries) {
        const char *mark = find_mark(*entry, GROUP_MARK);
        const char *name = mark ? arena_copy(&env->arena, *entry, (size_t)(mark - *entry)) : NULL;
        if (!name || list_has("SLURM_JOB_ID,SLURM_JOBID", name))
            continue;
        VEC_PUSH(&names, name);
        if (text_after(mark, ending))
            VEC_PUSH(&chosen, arena_printf(&env->arena, "%s=%s", name, text_after(mark, ending)));
    }
    drop_groups(env);
    VEC_EACH (name, &names)
        env_unset(env, *name);
    VEC_EACH (entry, &chosen)
        env_put(env, *entry);
}
