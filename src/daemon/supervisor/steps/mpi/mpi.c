#include "daemon/supervisor/steps/mpi/mpi.h"

#include <fcntl.h>

#include "daemon/supervisor/steps/mpi/pmi.h"
#include "daemon/supervisor/steps/mpi/pmix_launch.h"
#include "lib/wire/pmix.h"

struct mpi {
    const struct run *run;
    const Step *step;
    const StepAlloc *part;
    struct streams *streams;
    struct pmi *pmi;          /* or NULL */
    struct pmix_launch *pmix; /* or NULL */
    bool *has_finalized;      /* for each task */
    bool is_used;             /* and srun has been told so */
};

static void tell_srun(const struct mpi *mpi, const Exchange *exchange)
{
    streams_tell_srun(mpi->streams, MESSAGE(EXCHANGE, exchange, (Exchange *)exchange));
}

static void set_finalized(struct mpi *mpi, uint32_t rank, bool has_finalized)
{
    for (size_t i = 0; i < mpi->part->n_ranks; i++)
        if (mpi->part->ranks[i] == rank)
            mpi->has_finalized[i] = has_finalized;
}

static void on_send(void *context, const Exchange *exchange)
{
    struct mpi *mpi = context;
    switch (exchange->kind) {
    case EXCHANGE__KIND__BEGUN:
        set_finalized(mpi, exchange->rank, false);
        if (!mpi->is_used)
            tell_srun(mpi, exchange);
        mpi->is_used = true;
        break;
    case EXCHANGE__KIND__FINALIZED:
        set_finalized(mpi, exchange->rank, true);
        break;
    case EXCHANGE__KIND__ABORT:
        tell_srun(mpi, exchange);
        break;
    default:
        if (mpi->step->n_node_allocs == 1)
            mpi_take(mpi, exchange);
        else
            tell_srun(mpi, exchange);
    }
}

static void on_complaint(void *context, size_t task, const char *text)
{
    const struct mpi *mpi = context;
    streams_print(mpi->streams, task, "berth: error: %s\n", text);
}

struct mpi *mpi_new(const struct services *services, const Step *step, size_t step_node, const StepLaunch *launch,
                    struct streams *streams)
{
    struct mpi *mpi = xcalloc(1, sizeof(*mpi));
    *mpi = (struct mpi){.run = services->run, .step = step, .part = step->node_allocs[step_node], .streams = streams};
    mpi->has_finalized = xcalloc(mpi->part->n_ranks, sizeof(bool));
    struct mpi_server_hooks hooks = {.context = mpi, .send = on_send, .complain = on_complaint};
    if (launch->offers_pmi)
        mpi->pmi = pmi_new(step, mpi->part, hooks);
    if (launch->offers_pmix && pmix_is_built(services->run->node->programs_dir))
        mpi->pmix = pmix_launch_new(services->spawner, services->confine, step, step_node, hooks);
    else if (launch->offers_pmix && !launch->offers_pmi)
        streams_print(streams, 0, "berth: warning: Berth on %s was built without PMIx\n", mpi->part->node);
    return mpi;
}

void mpi_free(struct mpi *mpi)
{
    if (mpi->pmi)
        pmi_free(mpi->pmi);
    if (mpi->pmix)
        pmix_launch_free(mpi->pmix);
    free(mpi->has_finalized);
    free(mpi);
}

bool mpi_open_task(struct mpi *mpi, size_t task, int *pmi_fd)
{
    if (!mpi->pmi)
        return true;
    *pmi_fd = pmi_open_task(mpi->pmi, task);
    return *pmi_fd >= 0;
}

/* MPICH 5 refuses to choose between the two. A build of it that lacks PMI-1 takes this to mean whichever it has. */
static void choose_for_mpich(struct env *env)
{
    static const char *const spellings[] = {"MPIR_CVAR_PMI_VERSION", "MPIR_PARAM_PMI_VERSION", "MPICH_PMI_VERSION"};
    for (size_t i = 0; i < COUNT(spellings); i++)
        if (env_get(env, spellings[i]))
            return;
    env_set_text(env, spellings[0], "1");
}

/* Emulated nodes have the same addresses, and Open MPI 5 will reach another node at none that is also its own. It makes
 * an exception for the loopback, but uses that only if told to. */
static void join_emulated_nodes(const struct mpi *mpi, struct env *env)
{
    const struct run *run = mpi->run;
    bool is_emulated = !run->launch->confinement;
    bool has_chosen = env_get(env, "OMPI_MCA_btl_tcp_if_include") || env_get(env, "OMPI_MCA_btl_tcp_if_exclude");
    if (is_emulated && MAX(run->job->n_node_allocs, mpi->step->n_node_allocs) > 1 && !has_chosen)
        env_put(env, "OMPI_MCA_btl_tcp_if_include=lo");
}

void mpi_set_variables(const struct mpi *mpi, size_t task, int pmi_fd, struct env *env)
{
    uint32_t rank = mpi->part->ranks[task];
    if (pmi_fd >= 0 && fcntl(pmi_fd, F_SETFD, 0) == 0) {
        env_set(env, "PMI_FD", "%d", pmi_fd);
        env_set(env, "PMI_RANK", "%u", rank);
        env_set(env, "PMI_SIZE", "%u", mpi->step->tasks);
    }
    if (mpi->pmix)
        pmix_launch_set_variables(mpi->pmix, pmix_host_of(&env->arena, mpi->part), rank, env);
    if (mpi->pmi && mpi->pmix)
        choose_for_mpich(env);
    join_emulated_nodes(mpi, env);
}

bool mpi_end_task(struct mpi *mpi, size_t task)
{
    if (mpi->pmi)
        pmi_serve_task(mpi->pmi, task);
    if (mpi->pmix)
        pmix_launch_catch_up(mpi->pmix);
    return mpi->has_finalized[task];
}

void mpi_watch(struct mpi *mpi, struct poller *poller)
{
    if (mpi->pmi)
        pmi_watch(mpi->pmi, poller);
    if (mpi->pmix)
        pmix_launch_watch(mpi->pmix, poller);
}

void mpi_take(struct mpi *mpi, const Exchange *exchange)
{
    bool is_of_pmi = exchange->kind == EXCHANGE__KIND__BARRIER;
    if (is_of_pmi && mpi->pmi)
        pmi_take_barrier(mpi->pmi, exchange);
    if (!is_of_pmi && mpi->pmix)
        pmix_launch_pass(mpi->pmix, exchange);
}

void mpi_expect_end(struct mpi *mpi)
{
    if (mpi->pmix)
        pmix_launch_expect_end(mpi->pmix);
}
