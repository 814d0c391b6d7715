#include "daemon/controller/power/programs.h"

#include <inttypes.h>

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/power/resume_file.h"
#include "lib/base/hostlist.h"
#include "lib/wire/channel.h"

const struct power_action *power_action_for(const struct cluster *cluster, enum power_task task, const char *name)
{
    const struct power_rules *rules = &cluster->settings.power;
    const struct power_action *const usual[] = {[TASK_SUSPEND] = rules->suspend,
                                                [TASK_RESUME] = rules->resume,
                                                [TASK_RESUME_FAIL] = rules->resume_fail,
                                                [TASK_REBOOT] = rules->reboot};
    return *name ? cluster_find_power_action(cluster, name) : usual[task];
}

void power_runs_done(struct power_runs *runs)
{
    VEC_EACH (run, runs)
        numbers_done(&run->nodes);
    VEC_FREE(runs);
}

void power_runs_add(struct power_runs *runs, enum power_task task, const struct power_action *action,
                    const struct live_node *node)
{
    if (!action || !action->word_count)
        return;
    size_t at = 0;
    while (at < runs->count && (runs->items[at].task != task || runs->items[at].action != action))
        at++;
    if (at == runs->count)
        VEC_PUSH(runs, (struct power_run){.task = task, .action = action});
    VEC_PUSH(&runs->items[at].nodes, node->index);
}

/* As in Slurm, a program may take as long as any node may. */
static uint32_t longest_timeout_s(const struct cluster *cluster)
{
    const struct power_times *site = &cluster->settings.power.times;
    uint32_t longest_s = MAX(site->suspend_timeout_s, site->resume_timeout_s);
    VEC_EACH (node, &cluster->nodes)
        longest_s = MAX(longest_s, MAX(node->power.suspend_timeout_s, node->power.resume_timeout_s));
    return longest_s;
}

static void fill_program(const struct power_action *action, uint32_t timeout_s, SiteProgram *program)
{
    record_set_text(&program->title, action->name);
    record_set_text(&program->path, action->words[0]);
    for (size_t i = 1; i < action->word_count; i++)
        RECORD_APPEND(program, arguments, xstrdup(action->words[i]));
    program->timeout_s = timeout_s;
}

static void run_on_node(struct controller *controller, const struct power_run *run, const struct live_node *node)
{
    SCOPED(arena, arena);
    const NodeStatus *status = node->status;
    SiteProgram *program = record_new(&site_program__descriptor);
    fill_program(run->action, UNLIMITED, program); /* to stop one halfway could leave the machine unfit to boot */
    if (run->task == TASK_SUSPEND)
        RECORD_APPEND(program, arguments, xstrdup(status->name));
    RECORD_APPEND(program, environment, xstrdup(arena_printf(&arena, "SLURM_NODE_NAME=%s", status->name)));
    record_set_text(&program->once,
                    arena_printf(&arena, "%" PRId64 " %" PRId64, status->switch_off_time, status->switch_on_time));
    peer_send(controller, node->agent, MESSAGE(SITE_PROGRAM, site_program, program));
    record_free(program);
}

static void run_here(struct controller *controller, const struct power_run *run)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    SCOPED(buf, file);
    VEC_EACH (index, &run->nodes)
        VEC_PUSH(&names, node_at(controller, *index)->status->name);
    if (run->task == TASK_REBOOT)
        text_join(&list, names.items, names.count, ",");
    else
        hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
    SiteProgram *program = site_program_add_as_slurm_user(controller, SITE_POWER);
    fill_program(run->action, longest_timeout_s(controller->cluster), program);
    RECORD_APPEND(program, arguments, xstrdup(buf_text(&list)));
    if (run->task != TASK_RESUME)
        return;
    resume_file_format(controller, &run->nodes, buf_text(&list), &file);
    record_set_text(&program->resume_file, buf_text(&file));
}

void power_runs_start(struct controller *controller, const struct power_runs *runs)
{
    VEC_EACH (run, runs) {
        if (!run->action->runs_on_node) {
            run_here(controller, run);
            continue;
        }
        VEC_EACH (index, &run->nodes)
            if (node_at(controller, *index)->agent)
                run_on_node(controller, run, node_at(controller, *index));
    }
}
