/* One program under many names. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "lib/base/files.h"
#include "lib/client/client.h"
#include "lib/options/help.h"

/* For the commands that need a library which the others should not wait for. */
static int run_program(const char *name, const char *first, const char *const *words, size_t count)
{
    SCOPED(arena, arena);
    SCOPED(words, arguments);
    VEC_PUSH(&arguments, path_join(&arena, path_of_programs(&arena), name));
    if (first)
        VEC_PUSH(&arguments, first);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&arguments, words[i]);
    VEC_PUSH(&arguments, NULL);
    execv(arguments.items[0], (char **)arguments.items);
    say("error: cannot run %s: %s", arguments.items[0], strerror(errno));
    return 1;
}

static int doctor_main(const char *const *words, size_t count)
{
    return run_program("berth-doctor", "doctor", words, count);
}

static int detect_main(const char *const *words, size_t count)
{
    return run_program("berth-doctor", "detect", words, count);
}

static int sim_main(const char *const *words, size_t count)
{
    return run_program("berth-sim", NULL, words, count);
}

static int join_main(const char *const *words, size_t count)
{
    return run_program("berth-join", NULL, words, count);
}

static int backup_main(const char *const *words, size_t count)
{
    return run_program("berth-backup", "backup", words, count);
}

static int restore_main(const char *const *words, size_t count)
{
    return run_program("berth-backup", "restore", words, count);
}

static int web_main(const char *const *words, size_t count)
{
    return run_program("berth-web", NULL, words, count);
}

static int top_main(const char *const *words, size_t count)
{
    return run_program("berth-top", NULL, words, count);
}

static const struct command {
    const char *name;
    command_main *main;
    const char *purpose;
} commands[] = {
    {"up", up_main, "start a cluster on this machine, or restart what has died"},
    {"down", down_main, "end a cluster's jobs and stop it"},
    {"serve", serve_main, "keep it up, under a service manager"},
    {"why", why_main, "say why a job waits, runs where it does, or ended"},
    {"top", top_main, "watch the GPUs and the queue"},
    {"web", web_main, "serve a page and Prometheus metrics"},
    {"logs", logs_main, "print or follow a job's output"},
    {"wait", wait_main, "wait for jobs to end"},
    {"shell", shell_main, "open a shell in a running job or a new one"},
    {"doctor", doctor_main, "check a config, for Berth and for Slurm"},
    {"detect", detect_main, "print the config lines for a machine"},
    {"topo", topo_main, "draw a node's sockets, GPUs and links"},
    {"gpus", gpus_main, "list every GPU, what it is doing and who has it"},
    {"usage", usage_main, "add up GPU-hours, energy and waits"},
    {"drain", drain_main, "take a GPU out of service"},
    {"resume", resume_main, "put a GPU back in service"},
    {"emulate", emulate_main, "give an emulated GPU work, or a fault"},
    {"boot", boot_main, "start emulated nodes afresh, as a ResumeProgram would"},
    {"token", token_main, "print a line that joins other machines"},
    {"join", join_main, "make this machine part of a cluster"},
    {"machines", machines_main, "list the machines that have joined"},
    {"revoke", revoke_main, "shut a machine out"},
    {"sim", sim_main, "replay a history of jobs under a config"},
    {"backup", backup_main, "copy the cluster's state to a file"},
    {"restore", restore_main, "fill an empty store from a backup"},
    {"sbatch", sbatch_main, "queue a script"},
    {"srun", srun_main, "run tasks and wait for them"},
    {"salloc", salloc_main, "hold resources while a command runs"},
    {"sattach", sattach_main, "join a running step's input and output"},
    {"sbcast", sbcast_main, "copy a file to a job's nodes"},
    {"scrontab", scrontab_main, "run jobs at set times"},
    {"squeue", squeue_main, "list jobs"},
    {"sinfo", sinfo_main, "list nodes and partitions"},
    {"scancel", scancel_main, "cancel or signal jobs"},
    {"scontrol", scontrol_main, "show or change jobs, nodes and the config"},
    {"sacct", sacct_main, "list past and present jobs"},
    {"sstat", sstat_main, "show what running steps have used"},
    {"seff", seff_main, "show how well a job used its CPUs, memory and GPUs"},
    {"sacctmgr", sacctmgr_main, "show or change accounts, users, QOS and their limits"},
    {"sprio", sprio_main, "show what makes up the priorities of waiting jobs"},
    {"sshare", sshare_main, "show fair shares"},
    {"sreport", sreport_main, "report utilisation and the top users"},
    {"strigger", strigger_main, "run a program when something happens to a node or a job"},
    {"sdiag", sdiag_main, "show what the controller has done"},
    {"adopt", adopt_main, NULL},
};

static bool is_slurms(const struct command *command)
{
    return *command->name == 's' && !list_has("serve,shell,sim", command->name);
}

static const struct command *find(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (streq(commands[i].name, name))
            return &commands[i];
    return NULL;
}

/* The commands that a build may leave out. Each is a program, berth-NAME. */
static const struct optional_command {
    const char *name, *library;
} optional_commands[] = {
    {"sim", "libcsv (libcsv-dev or libcsv-devel)"},
    {"web", "libmicrohttpd (libmicrohttpd-dev or libmicrohttpd-devel)"},
};

/* What the build needed in order to have the command, or NULL if it has it. */
static const char *find_missing_library(const struct command *command)
{
    SCOPED(arena, arena);
    for (size_t i = 0; i < COUNT(optional_commands); i++) {
        if (!streq(optional_commands[i].name, command->name))
            continue;
        const char *path = arena_printf(&arena, "%s/berth-%s", path_of_programs(&arena), command->name);
        if (access(path, F_OK) != 0 && errno == ENOENT)
            return optional_commands[i].library;
    }
    return NULL;
}

static int refuse_left_out(const struct command *command, const char *library)
{
    say("error: this Berth was built without berth %s", command->name);
    say("install %s, and build again with -D%s=enabled", library, command->name);
    return 1;
}

#define LACKS "scrun,sgather,sh5util,sjobexitmod,sjstat,slurmrestd,strigger,sview"

static int print_table(void)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (commands[i].purpose && !find_missing_library(&commands[i]))
            print_line("verb\t%s\t%s", commands[i].name, commands[i].purpose);
    print_line("lacks\t" LACKS);
    return 0;
}

static int print_usage(void)
{
    if (help_is_table())
        return print_table();
    print_line("Usage: berth COMMAND [OPTIONS]\nA GPU cluster workload manager that takes Slurm's commands.\n");
    for (size_t i = 0; i < COUNT(commands); i++)
        if (commands[i].purpose)
            print_line("  %-10s%s%s", commands[i].name, commands[i].purpose,
                       find_missing_library(&commands[i]) ? " (left out of this build)" : "");
    print_line("\nSlurm's commands also run under their own names. Each command takes --help.");
    return 0;
}

static int refuse(const char *typed)
{
    struct nearest nearest = {.typed = typed};
    for (size_t i = 0; i < COUNT(commands); i++)
        nearest_offer(&nearest, commands[i].name);
    if (list_has(LACKS, typed)) {
        say("error: Berth does not support %s", typed);
        return 2;
    }
    say("error: there is no command \"%s\"", typed);
    if (nearest.best)
        say("did you mean %s?", nearest.best);
    else
        say("berth --help lists the commands");
    return 2;
}

/* Or the next file or socket to be opened would take its place. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(1);
}

int main(int argc, char **argv)
{
    const char *const *words = (const char *const *)argv;
    fill_closed_streams();

    /* Slurm's commands are links to this program. Under any other name, the first word is the command. */
    const char *own_name = argc ? text_base_name(words[0]) : "";
    const struct command *command = *own_name == 's' ? find(own_name) : NULL;
    size_t used = 1;
    if (!command) {
        if (argc < 2 || list_has("--help,-h,help", words[1]))
            return print_usage();
        if (list_has("--version,-V,version", words[1]))
            return print_version();
        command = find(words[1]);
        if (!command)
            return refuse(words[1]);
        used = 2;
    }
    command_name = is_slurms(command) ? command->name : "berth";
    const char *library = find_missing_library(command);
    if (library)
        return refuse_left_out(command, library);
    client_set_message_handler(say_site_message);
    return command->main(words + used, (size_t)argc - used);
}
