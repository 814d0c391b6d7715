#include "daemon/supervisor/confine/cpu_clocks.h"

#include "lib/base/bits.h"
#include "lib/model/job.h"
#include "lib/node/cpu_ledger.h"

static bool is_tuned(const struct run *run, uint32_t step_id, const char *asked)
{
    const Launch *launch = run->launch;
    const Confinement *site = launch->confinement;
    if ((!*asked && !launch->cpu_governor) || !site || (!site->bind && !site->cores))
        return false;
    if (step_id == STEP_BATCH)
        return launch->tunes_batch;
    return step_id != STEP_INTERACTIVE || launch->tunes_interactive;
}

static void list_os_cpus(const Launch *launch, const uint64_t *cpus, struct numbers *os_cpus)
{
    for (size_t i = 0; i < launch->n_cpus; i++)
        for (size_t j = 0; j < launch->cpus[i]->n_os && (!cpus || bits_has(cpus, i)); j++)
            VEC_PUSH(os_cpus, launch->cpus[i]->os[j]);
    numbers_sort_unique(os_cpus);
}

void cpu_clocks_begin(const struct run *run, uint32_t step_id, const char *asked, const uint64_t *cpus,
                      struct buf *warning)
{
    if (!is_tuned(run, step_id, asked))
        return;
    SCOPED(arena, arena);
    SCOPED(numbers, of_step);
    SCOPED(numbers, of_job);
    list_os_cpus(run->launch, cpus, &of_step);
    list_os_cpus(run->launch, NULL, &of_job);
    struct cpu_freq freq;
    struct error err;
    const char *text = text_or(asked, flags_text(&arena, &cpu_governor_words, run->launch->cpu_governor));
    bool ok = cpu_freq_parse(text, GOVERNOR_NOT_SET, &freq, &err) &&
              cpu_ledger_hold(run->node->dir, step_id, &freq, &of_step, &of_job, &err);
    if (!ok && *asked)
        buf_printf(warning, "berth: warning: --cpu-freq=%s is not kept on %s: %s\n", asked, run->node->name, err.text);
}

void cpu_clocks_end(const struct run *run, uint32_t step_id, const char *asked)
{
    if (is_tuned(run, step_id, asked))
        cpu_ledger_release(run->node->dir, step_id);
}

void cpu_clocks_pause(const struct run *run, bool is_paused)
{
    cpu_ledger_pause(run->node->dir, is_paused);
}
