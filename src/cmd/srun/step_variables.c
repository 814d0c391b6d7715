#include "cmd/srun/step_variables.h"

#include <netdb.h>
#include <sys/socket.h>

#include "lib/base/files.h"
#include "lib/launch/option_variables.h"

#define LOOPBACK "127.0.0.1"

enum { USUAL_DEBUG_LEVEL = 3 };

static void add_all(struct arena *arena, const struct env *env, StepLaunch *launch)
{
    char **all = ARENA_NEW(arena, char *, launch->n_variables + env->entries.count);
    for (size_t i = 0; i < launch->n_variables; i++)
        all[i] = launch->variables[i];
    VEC_EACH (entry, &env->entries)
        all[launch->n_variables++] = arena_strdup(arena, *entry);
    launch->variables = all;
}

/* A script may change these for its own steps, as when one task of an array does the work of several. The supervisor
 * would set them to the job's. */
static void keep_callers(struct env *env, uint32_t job_id)
{
    static const char *const names[] = {
        "SLURM_ARRAY_JOB_ID",   "SLURM_ARRAY_TASK_ID",   "SLURM_ARRAY_TASK_COUNT", "SLURM_ARRAY_TASK_MIN",
        "SLURM_ARRAY_TASK_MAX", "SLURM_ARRAY_TASK_STEP", "SLURM_RESTART_COUNT",    "SLURM_SUBMIT_DIR",
    };
    uint32_t enclosing;
    if (!parse_u32(text_or(getenv("SLURM_JOB_ID"), ""), &enclosing) || enclosing != job_id)
        return;
    for (size_t i = 0; i < COUNT(names); i++)
        env_set_text(env, names[i], text_or(getenv(names[i]), ""));
    if (!getenv("SLURM_HET_SIZE")) /* else each component has its own */
        env_set_text(env, "SLURM_JOB_NAME", text_or(getenv("SLURM_JOB_NAME"), ""));
}

void step_variables_add_options(struct parser *parser, bool is_shell, StepLaunch *launch)
{
    const struct job_options *options = parser->record;
    SCOPED(env, env);
    if (options->job_id) { /* else they are the job's, as the site has amended them */
        option_variables_set(&env, &options->spec);
        keep_callers(&env, options->job_id);
    }
    if (is_shell || (options->job_id && parser_given(parser, "job-name") == FROM_COMMAND_LINE))
        env_set_text(&env, "SLURM_JOB_NAME", options->spec.name);
    if (options->mpi && !strcaseeq(options->mpi, "none"))
        env_set_text(&env, "SLURM_MPI_TYPE", options->mpi);
    env_set_count(&env, "SLURM_NTASKS_PER_TRES", options->spec.ntasks_per_gpu);
    env_set_count(&env, "SRUN_DEBUG", (uint64_t)USUAL_DEBUG_LEVEL + options->verbosity - options->quiet);
    add_all(&parser->arena, &env, launch);
}

/* Connecting a datagram socket sends nothing, but makes the kernel choose a route. */
static bool find_address_towards(const char *host, char *text, socklen_t size)
{
    struct addrinfo wanted = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV}, *found;
    if (getaddrinfo(host, "9", &wanted, &found) != 0)
        return false;
    struct sockaddr_storage own;
    socklen_t own_size = sizeof(own);
    SCOPED_FD fd = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_routed = fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    return is_routed && getsockname(fd, (struct sockaddr *)&own, &own_size) == 0 &&
           getnameinfo((struct sockaddr *)&own, own_size, text, size, NULL, 0, NI_NUMERICHOST) == 0;
}

void step_variables_add_origin(struct arena *arena, const Job *job, StepLaunch *launch)
{
    SCOPED(env, env);
    char address[NI_MAXHOST] = LOOPBACK;
    if (streq(job->head_host, LOOPBACK) || find_address_towards(job->head_host, address, sizeof(address))) {
        env_set_text(&env, "SLURM_LAUNCH_NODE_IPADDR", address);
        env_set_text(&env, "SLURM_SRUN_COMM_HOST", address);
    }
    env_set(&env, "SLURM_UMASK", "%04o", launch->inheritance->umask);
    add_all(arena, &env, launch);
}
