#include "cmd/control/scontrol_processes.h"

#include <time.h>

#include "cmd/admin/local_nodes.h"
#include "cmd/common/output.h"
#include "cmd/control/scontrol_words.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/format/json_list.h"
#include "lib/format/slurm_values.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { SUPERVISOR_WAIT_MS = 10000 };

#define NO_SUPERVISORS "No slurmstepd's found on this node"

void local_jobs_done(struct local_jobs *jobs)
{
    VEC_FREE(jobs);
}

/* False if it is there and does not answer. One that hangs up has ended, or is another user's. */
static bool ask(struct arena *arena, const char *socket, struct local_jobs *jobs)
{
    SCOPED(channel, channel);
    int fd = socket_connect(socket);
    if (fd < 0)
        return true;
    channel_open(&channel, fd);
    if (!socket_peer_is_trusted(fd))
        return true;
    int64_t deadline_ms = clock_steady_ms() + SUPERVISOR_WAIT_MS;
    channel_send(&channel, EMPTY_MESSAGE(LIST_PROCESSES, list_processes));
    const Message *answer = channel_receive(&channel, arena, SUPERVISOR_WAIT_MS);
    if (answer && answer->body_case == MESSAGE__BODY_PROCESSES && answer->processes->job_id)
        VEC_PUSH(jobs, answer->processes);
    if (answer || clock_steady_ms() < deadline_ms)
        return true;
    say("error: the supervisor at %s does not answer; it may be of an earlier release", socket);
    return false;
}

static int by_job_id(const void *a, const void *b)
{
    return COMPARE((*(const Processes *const *)a)->job_id, (*(const Processes *const *)b)->job_id);
}

bool local_jobs_find(struct scontrol *scontrol, const char *node, struct local_jobs *jobs)
{
    struct arena *arena = &scontrol->client.arena;
    const char *state = state_dir_to_use(arena);
    SCOPED(words, nodes);
    SCOPED(words, sockets);
    bool all_answer = true;
    node = text_or(node, text_or(getenv("SLURMD_NODENAME"), ""));
    dir_list(arena, state_nodes_dir(arena, state), &nodes);
    VEC_EACH (name, &nodes)
        if (!*node || streq(node, *name))
            node_list_job_sockets(arena, state_node_dir(arena, state, *name), &sockets);
    VEC_EACH (socket, &sockets)
        all_answer &= ask(arena, *socket, jobs);
    VEC_SORT(jobs, by_job_id);
    return all_answer;
}

/* A list, as text or as JSON. */
struct table {
    struct scontrol *scontrol;
    struct buf text;
    struct json_list list;
    size_t rows;
};

static void table_done(struct table *table)
{
    buf_done(&table->text);
}

static void table_begin(struct table *table, struct scontrol *scontrol, const char *key, const char *heading)
{
    table->scontrol = scontrol;
    if (scontrol->json)
        table->list = json_list_begin(&table->text, key);
    else
        buf_printf(&table->text, "%s\n", heading);
}

/* `step` and `process` may be NULL. */
static void table_add_json(struct table *table, uint32_t job_id, const char *step, const Processes__Process *process)
{
    json_t *row = json_object();
    put_integer(row, "job_id", job_id);
    if (step)
        put_text(row, "step_id", step);
    if (process) {
        put_integer(row, "pid", process->pid);
        put_number_if(row, "local_task_id", process->task_case, process->local_rank);
        put_number_if(row, "global_task_id", process->task_case, process->task_case ? process->rank : 0);
    }
    json_list_add(&table->list, row);
}

static void table_add(struct table *table, uint32_t job_id, const char *step, const Processes__Process *process)
{
    table->rows++;
    if (table->scontrol->json) {
        table_add_json(table, job_id, step, process);
        return;
    }
    if (process)
        buf_printf(&table->text, "%-8u ", process->pid);
    buf_printf(&table->text, "%-8u", job_id);
    if (step)
        buf_printf(&table->text, " %-8s", step);
    if (process && process->task_case)
        buf_printf(&table->text, " %-7u %-8u", process->local_rank, process->rank);
    else if (process)
        buf_printf(&table->text, " %-7s %-8s", "-", "-");
    buf_puts(&table->text, "\n");
}

/* Returns the exit status. */
static int table_end(struct table *table, bool all_answer, const char *if_empty)
{
    if (!table->rows) {
        say_bare("%s", if_empty);
        return 1;
    }
    if (table->scontrol->json)
        json_list_end(&table->list, text_or(getenv("SLURM_CLUSTER_NAME"), ""));
    print(&table->text);
    return !all_answer;
}

int scontrol_list_jobs(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(local_jobs, jobs);
    SCOPED(table, table);
    if (!has_arguments("listjobs", count, 0, 1))
        return 1;
    bool all_answer = local_jobs_find(scontrol, count ? words[0] : NULL, &jobs);
    table_begin(&table, scontrol, "jobs", "JOBID");
    VEC_EACH (job, &jobs)
        if (job == jobs.items || job[-1]->job_id != (*job)->job_id)
            table_add(&table, (*job)->job_id, NULL, NULL);
    return table_end(&table, all_answer, NO_SUPERVISORS);
}

int scontrol_list_steps(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(local_jobs, jobs);
    SCOPED(table, table);
    if (!has_arguments("liststeps", count, 0, 1))
        return 1;
    bool all_answer = local_jobs_find(scontrol, count ? words[0] : NULL, &jobs);
    table_begin(&table, scontrol, "steps", "JOBID    STEPID  ");
    VEC_EACH (job, &jobs)
        for (size_t i = 0; i < (*job)->n_groups; i++)
            table_add(&table, (*job)->job_id, (*job)->groups[i]->step, NULL);
    return table_end(&table, all_answer, NO_SUPERVISORS);
}

static void add_processes(struct table *table, const Processes *job, const char *step)
{
    for (size_t i = 0; i < job->n_groups; i++) {
        const Processes__Group *group = job->groups[i];
        for (size_t j = 0; j < group->n_processes && (!step || streq(step, group->step)); j++)
            table_add(table, job->job_id, group->step, group->processes[j]);
    }
}

int scontrol_list_pids(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(local_jobs, jobs);
    SCOPED(table, table);
    if (!has_arguments("listpids", count, 0, 2))
        return 1;
    const char *wanted = count && !streq(words[0], "*") ? words[0] : NULL;
    const char *rest = text_or(wanted, "");
    uint64_t id = 0;
    if (wanted && (!scan_number(&rest, UINT32_MAX, &id) || (*rest && *rest != '.'))) {
        say_bare("\"%s\" does not look like a jobid", wanted);
        return 1;
    }
    const char *step = *rest ? rest + 1 : NULL;
    bool all_answer = local_jobs_find(scontrol, count > 1 ? words[1] : NULL, &jobs);
    table_begin(&table, scontrol, "pids", "PID      JOBID    STEPID   LOCALID GLOBALID");
    VEC_EACH (job, &jobs)
        if (!wanted || (*job)->job_id == id)
            add_processes(&table, *job, step);
    if (!wanted)
        return table_end(&table, all_answer, "No job steps exist on this node.");
    return table_end(&table, all_answer,
                     arena_printf(&scontrol->client.arena, "%s=%s does not exist on %s%s.", step ? "StepId" : "JobId",
                                  wanted, count > 1 ? "node " : "this node", count > 1 ? words[1] : ""));
}

/* NULL if the job has no such process. */
static const char *find_step_of(const Processes *job, uint32_t pid)
{
    for (size_t i = 0; i < job->n_groups; i++)
        for (size_t j = 0; j < job->groups[i]->n_processes; j++)
            if (job->groups[i]->processes[j]->pid == pid)
                return job->groups[i]->step;
    return NULL;
}

/* A job with no limit is given a year, as in Slurm. */
static void print_end(const Processes *job, const char *step)
{
    enum { YEAR_S = 365 * 86400 };
    int64_t now = clock_wall_ms() / 1000;
    time_t end = job->end_time ? job->end_time : now + YEAR_S;
    struct tm local;
    char date[64] = "Unknown";
    if (localtime_r(&end, &local))
        strftime(date, sizeof(date), "%a %b %d %T %Y", &local);
    print_line("Slurm JobId=%u.%s ends at %s", job->job_id, step, date);
    print_line("Job remaining time is %lld seconds", (long long)MAX(0, end - now));
}

int scontrol_pid_info(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(local_jobs, jobs);
    uint32_t pid;
    if (!has_arguments("pidinfo", count, 1, 1))
        return 1;
    if (parse_u32(words[0], &pid))
        local_jobs_find(scontrol, NULL, &jobs);
    VEC_EACH (job, &jobs) {
        const char *step = find_step_of(*job, pid);
        if (step) {
            print_end(*job, step);
            return 0;
        }
    }
    say_bare("Failed to locate job for requested pid");
    return 1;
}
