/* A site that switches idle nodes off: its programs, and an administrator who switches and reboots nodes by hand. */
#include "lib/base/files.h"
#include "lib/base/hostlist.h"
#include "world.h"

const char *power_config(void)
{
    if (!file_replace("switch", "", 0755))
        broken("cannot write the stand-in for the programs");
    return "SuspendProgram=switch\nResumeProgram=switch\nRebootProgram=switch\n"
           "SuspendTime=4\nSuspendTimeout=6\nResumeTimeout=25\nResumeRate=2\n";
}

/* Emulation would only play the reboot. */
void power_let_nodes_reboot(struct cluster *cluster)
{
    static const char *const words[] = {"switch"};
    static const struct power_action reboot = {"RebootProgram", words, COUNT(words), .runs_on_node = true};
    if (cluster && cluster->settings.power.reboot)
        cluster->settings.power.reboot = &reboot;
}

/* Without SuspendTimeout a job can be given the node before the program has run, but must still be waiting for it. */
static void check_is_not_on(void *node, const Job *job)
{
    if (job->configuring && ((struct machine_model *)node)->is_hurried)
        return;
    for (size_t i = 0; i < job->n_node_allocs; i++)
        if (streq(job->node_allocs[i]->node, ((struct machine_model *)node)->name) && !job->node_allocs[i]->ended)
            broken("a job is lost: %s is switched off while %u has it", job->node_allocs[i]->node, job->id);
}

static void switch_off(struct machine_model *node)
{
    note("%s is switched off", node->name);
    if (node->switched_off_at != world.now) /* or one commit has let both programs go */
        database_visit_jobs(check_is_not_on, node);
    node->switched_off_at = world.now;
    node->is_hurried = false;
    node_crash(node);
    alarm_clear(&node->revive);
    world.tally.switched_off++;
}

static void switch_on(struct machine_model *node)
{
    if (node->is_on && world.is_calm) /* it never went off, so only a reset can make it wake */
        node_crash(node);
    if (node->is_on || node->revive.item.place || mishap(5))
        return;
    note("%s is switched on", node->name);
    alarm_set(&node->revive, MAX(0, node->cut_until - world.now) + 4 * SECOND + delay(3000), node_boot, node);
}

void power_run_program(const SiteProgram *program)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct error unused;
    hostlist_expand(&arena, program->arguments[0], &names, &unused);
    VEC_EACH (name, &names)
        for (struct machine_model *node = world.nodes; node < world.nodes + NODES; node++)
            if (streq(node->name, *name))
                (streq(program->title, "SuspendProgram") ? switch_off : switch_on)(node);
}

static void reboot(void *node)
{
    node_crash(node);
}

void power_obey(struct machine_model *node, const SiteProgram *program)
{
    if (node->last_power_order && streq(node->last_power_order, program->once))
        return;
    note("%s is told to reboot", node->name);
    free(node->last_power_order);
    node->last_power_order = xstrdup(program->once);
    if (!mishap(8))
        later(0, reboot, node);
}

static void note_hurry(const char *nodes)
{
    for (struct machine_model *node = world.nodes; node < world.nodes + NODES; node++)
        node->is_hurried |= streq(nodes, "ALL") || streq(nodes, node->name);
}

static void change_power(const char *nodes, PowerWish wish, bool asap, bool force)
{
    ChangePower change = CHANGE_POWER__INIT;
    change.nodes = (char *)nodes;
    change.wish = wish;
    change.asap = asap;
    change.force = force;
    if (force)
        note_hurry(nodes);
    note("%s is to %s%s", nodes, record_enum_name(&power_wish__descriptor, (int)wish), force ? " by force" : "");
    users_send_as_root(MESSAGE(CHANGE_POWER, change_power, &change));
}

void power_resume(const char *nodes)
{
    Setting state = SETTING__INIT;
    Amendment change = AMENDMENT__INIT;
    state.key = "State";
    state.value = "IDLE";
    change.name = (char *)nodes;
    change.settings = (Setting *[]){&state};
    change.n_settings = 1;
    note("%s is resumed", nodes);
    note_hurry(nodes);
    users_send_as_root(MESSAGE(CHANGE_NODES, change_nodes, &change));
}

void power_act(void)
{
    const char *node = world.nodes[roll(NODES)].name;
    uint32_t hurry = roll(4);
    if (roll(3))
        change_power(node, (PowerWish)(1 + roll(3)), hurry == 1, hurry == 2);
    else
        power_resume(node);
}

void power_wake_all(void)
{
    Setting excluded = SETTING__INIT;
    excluded.key = "SuspendExcNodes";
    excluded.value = "ALL";
    users_send_as_root(MESSAGE(CHANGE_EXCLUSIONS, change_exclusions, &excluded));
    run_for(MINUTE);
    change_power("ALL", POWER_WISH__POWER_UP, false, true);
}
