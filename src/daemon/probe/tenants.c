#include "daemon/probe/tenants.h"

#include <unistd.h>

#include "lib/base/procfs.h"
#include "lib/model/job.h"
#include "lib/model/tenancy.h"

void tenants_done(struct tenants *tenants)
{
    VEC_FREE(&tenants->all);
    map_done(&tenants->by_supervisor);
    numbers_done(&tenants->strays);
}

struct tenant *tenants_of_supervisor(const struct tenants *tenants, uint32_t pid)
{
    return map_get(&tenants->by_supervisor, &pid, sizeof(pid));
}

void tenants_find(struct tenants *tenants, const struct ledger *ledger, const char *uuid)
{
    for (size_t i = 0; i < ledger_claim_count(ledger); i++) {
        ClaimRecord *record = ledger_claim(ledger, i);
        int place = claim_find_gpu(record, uuid);
        if (place >= 0)
            VEC_PUSH(&tenants->all, (struct tenant){.record = record, .place = (size_t)place, .is_sized = true});
    }
    VEC_EACH (tenant, &tenants->all) {
        uint32_t pid = tenant->record->pid;
        tenant->next = map_take(&tenants->by_supervisor, &pid, sizeof(pid));
        map_put(&tenants->by_supervisor, &pid, sizeof(pid), tenant);
    }
}

bool tenant_shares(const struct tenant *tenant)
{
    return gpu_is_shared(tenant->record->claim->gpus[tenant->place]);
}

bool tenants_share(const struct tenants *tenants)
{
    VEC_EACH (tenant, &tenants->all)
        if (tenant_shares(tenant))
            return true;
    return false;
}

/* The first tenant of the process's job, or NULL. `line` gets the process and its forebears below the supervisor. */
static struct tenant *find_job(const struct tenants *tenants, uint32_t pid, pid_t session, const char *cgroups,
                               struct numbers *line)
{
    struct process_use use = {.parent = pid};
    while (use.parent > 1 && !tenants_of_supervisor(tenants, use.parent)) {
        VEC_PUSH(line, use.parent);
        if (!process_measure((pid_t)use.parent, &use))
            break;
    }
    struct tenant *first = tenants_of_supervisor(tenants, use.parent);
    if (!first)
        first = tenants_of_supervisor(tenants, (uint32_t)session);
    VEC_EACH (tenant, &tenants->all)
        if (!first && cgroups_include(cgroups, tenant->record->claim->cgroup))
            first = tenants_of_supervisor(tenants, tenant->record->pid);
    return first;
}

static bool has_any_task(const Claim *claim, const struct numbers *sorted_pids)
{
    for (size_t i = 0; i < claim->n_tasks; i++)
        if (numbers_has(sorted_pids, claim->tasks[i]))
            return true;
    return false;
}

/* False if it is nobody's. */
static bool count_process(struct tenants *tenants, const struct gpu_process *process, pid_t session)
{
    SCOPED(numbers, line);
    SCOPED(arena, arena);
    const char *cgroups = process_cgroups(&arena, (pid_t)process->pid);
    struct tenant *first = find_job(tenants, process->pid, session, cgroups, &line);
    VEC_PUSH(&line, (uint32_t)getpgid((pid_t)process->pid));
    numbers_sort_unique(&line);
    for (struct tenant *tenant = first; tenant; tenant = tenant->next) {
        const Claim *claim = tenant->record->claim;
        if (claim->step != STEP_BATCH && !has_any_task(claim, &line) && !cgroups_include(cgroups, claim->cgroup))
            continue;
        tenant->processes++;
        tenant->bytes += process->bytes;
        tenant->percent = MIN(tenant->percent + process->percent, 100);
        tenant->is_sized &= process->is_sized;
    }
    return first != NULL;
}

/* Where the driver does not time each process, the card's own figure tells that of a tenant which is alone on it, and
 * of all if it is idle. A tenant that seems to have no process may have one of those that cannot be seen. */
static void settle(struct tenant *tenant, const struct observation *seen, bool any_is_unseen)
{
    const GpuReading *card = &seen->reading;
    bool is_known = seen->lists_processes && (tenant->processes || !any_is_unseen);
    tenant->is_sized &= is_known;
    tenant->is_timed = is_known && (seen->times_processes || !tenant->processes);
    if (is_known && !tenant->is_timed && card->timed_case &&
        (!card->percent || tenant->processes == seen->processes.count)) {
        tenant->is_timed = true;
        tenant->percent = card->percent;
    }
}

/* In a container the driver gives the host's process ids, which cannot be seen, and those are taken to be a job's. So
 * is a process that has just ended. */
void tenants_measure(struct tenants *tenants, const struct observation *seen)
{
    bool any_is_unseen = false;
    VEC_EACH (process, &seen->processes) {
        pid_t session = process->pid ? getsid((pid_t)process->pid) : -1;
        bool is_tenants = session >= 0 && tenants->all.count && count_process(tenants, process, session);
        bool is_unseen = !is_tenants && (session < 0 || getsid((pid_t)process->pid) < 0);
        any_is_unseen |= is_unseen;
        if (!is_tenants && !process->draws && !(is_unseen && tenants->all.count))
            VEC_PUSH(&tenants->strays, process->pid);
    }
    VEC_EACH (tenant, &tenants->all)
        settle(tenant, seen, any_is_unseen);
}
