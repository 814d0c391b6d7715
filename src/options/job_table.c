/* Every option of sbatch, srun and salloc. */
#include "options/job_values.h"

#define AT(member) offsetof(struct job_options, member)
#define FLAG(member) OPTION_FLAG, AT(member), NULL
#define BOOLEAN(member) OPTION_BOOLEAN, AT(spec.member), NULL
#define TEXT(member) OPTION_TEXT, AT(member), NULL
#define AMOUNT(member) OPTION_COUNT, AT(spec.member), NULL
#define NUMBER(member) OPTION_NUMBER, AT(member), NULL
#define READ(reader, member) OPTION_CUSTOM, AT(member), reader
#define IGNORED(names, letter, value, ...)                                                                             \
    {                                                                                                                  \
        names, letter, value, OPTION_IGNORED, .commands = __VA_ARGS__                                                  \
    }
#define UNSUPPORTED(names, letter, value, ...)                                                                         \
    {                                                                                                                  \
        names, letter, value, OPTION_UNSUPPORTED, 0, NULL, __VA_ARGS__                                                 \
    }

#define ALL (SBATCH | SRUN | SALLOC)
#define NO_PLUGINS "it belongs to a site's SPANK plugin, and Berth loads none"

// clang-format off
static const struct option_row rows[] = {
    {"accel-bind", 0, "g[v]", READ(read_accel_bind, spec), "the same as --gpu-bind=closest", NULL, SRUN},
    {"account", 'A', "NAME", TEXT(spec.account), "record the job under this account", "*_ACCOUNT"},
    {"array", 'a', "INDEXES", TEXT(spec.array), "submit an array, such as 0-15, 1,3,5 or 0-99%4", "*_ARRAY_INX", SBATCH},
    {"begin", 'b', "TIME", READ(read_date, spec.begin_time), "do not start before this time"},
    {"chdir", 'D', "FOLDER", TEXT(spec.work_dir), "run in this folder", "SLURM_REMOTE_CWD,SLURM_WORKING_DIR"},
    {"clusters,cluster", 'M', "NAME", TEXT(clusters), "this cluster's own name, or all", "*_CLUSTERS"},
    {"comment", 0, "TEXT", TEXT(spec.comment), "a note to keep with the job"},
    {"constraint", 'C', "FEATURES", TEXT(spec.constraint), "features that the nodes must have", "*_CONSTRAINT"},
    {"contiguous", 0, NULL, BOOLEAN(contiguous), "use neighbouring nodes"},
    {"cores-per-socket", 0, "N", AMOUNT(cores_per_socket), "use nodes with at least this many"},
    {"cpu-bind,cpu_bind", 0, "METHOD", READ(read_cpu_bind, spec), "which of the step's CPUs each task gets", "SLURM_CPU_BIND", SRUN},
    {"cpus-per-gpu", 0, "N", AMOUNT(cpus_per_gpu), "CPUs for each GPU", "*_CPUS_PER_GPU"},
    {"cpus-per-task", 'c', "N", AMOUNT(cpus_per_task), "CPUs for each task", "SLURM_CPUS_PER_TASK,SRUN_CPUS_PER_TASK"},
    {"deadline", 0, "TIME", READ(read_date, spec.deadline), "give up if it cannot end by this time"},
    {"dependency", 'd', "LIST", TEXT(spec.dependency), "wait for other jobs, such as afterok:12:13", "SLURM_DEPENDENCY"},
    {"distribution", 'm', "METHOD", READ(read_distribution, spec), "NODES[:SOCKETS[:CORES]], such as block:cyclic", "*_DISTRIBUTION"},
    {"error", 'e', "PATTERN", TEXT(spec.error), "the file for standard error", "SBATCH_ERROR,SLURM_STDERRMODE,SRUN_ERROR", SBATCH | SRUN},
    {"exact", 0, NULL, FLAG(exact), "give the step only the CPUs that its tasks need", "SLURM_EXACT", SRUN},
    {"exclude", 'x', "NODES", TEXT(spec.exclude), "keep off these nodes"},
    {"exclusive", 0, "[user]", READ(read_exclusive, spec), "share no node with another job", "*_EXCLUSIVE"},
    {"export", 0, "LIST", TEXT(export), "ALL, NONE, or variables to pass on", "SBATCH_EXPORT,SLURM_EXPORT_ENV,SRUN_EXPORT_ENV", SBATCH | SRUN},
    {"export-file", 0, "FILE", TEXT(export_file), "variables to pass on, each ended by a NUL", NULL, SBATCH},
    {"extra-node-info", 'B', "S:C:T", READ(read_node_info, spec), "the least sockets, cores and threads"},
    {"get-user-env", 0, "[MODE]", FLAG(login_environment), "start from a login shell's environment", "*_GET_USER_ENV", SBATCH},
    {"gpu-bind", 0, "METHOD", READ(read_gpu_bind, spec), "which of the step's GPUs each task sees", "*_GPU_BIND"},
    {"gpu-freq", 0, "SPEEDS", READ(read_gpu_freq, spec), "clocks, such as high,memory=high or 1200,verbose", "*_GPU_FREQ"},
    {"gpu-links", 0, "MODE", READ(read_gpu_links, spec), "prefer, prefer:TIME, require or any", "*_GPU_LINKS"},
    {"gpu-mem", 0, "SIZE", READ(read_size, spec.gpu_mem_mb), "use only GPUs with at least this much memory"},
    {"gpu-power", 0, "WATTS", AMOUNT(gpu_power_w), "a lower power limit for each GPU", "*_GPU_POWER"},
    {"gpus", 'G', "TYPE:N", TEXT(spec.gpus), "GPUs for the whole job; the type is optional", "*_GPUS"},
    {"gpus-per-node", 0, "TYPE:N", TEXT(spec.gpus_per_node), "GPUs on each node; the type is optional", "*_GPUS_PER_NODE"},
    {"gpus-per-socket", 0, "TYPE:N", TEXT(spec.gpus_per_socket), "GPUs for each of --sockets-per-node", "*_GPUS_PER_SOCKET"},
    {"gpus-per-task", 0, "TYPE:N", TEXT(spec.gpus_per_task), "GPUs for each task", "*_GPUS_PER_TASK"},
    {"gres", 0, "LIST", TEXT(spec.gres), "resources on each node, such as gpu:a100:2", "*_GRES,SLURM_STEP_GRES"},
    {"gres-flags", 0, "LIST", READ(read_gres_flags, spec), "enforce-binding waits for cores near the GPUs", "*_GRES_FLAGS"},
    {"hint", 0, "HINT", READ(read_hint, hint), "nomultithread uses one thread of each core", "*_HINT"},
    {"hold", 'H', NULL, BOOLEAN(hold), "do not start until released"},
    {"ignore-pbs", 0, NULL, FLAG(ignore_pbs), "pass over #PBS and #BSUB lines", "*_IGNORE_PBS", SBATCH},
    {"immediate", 'I', "[SECONDS]", READ(read_immediate, immediate_s), "give up if it cannot start by then", "*_IMMEDIATE", SRUN | SALLOC},
    {"input", 'i', "PATTERN", TEXT(spec.input), "the file for standard input", "SBATCH_INPUT,SLURM_STDINMODE,SRUN_INPUT", SBATCH | SRUN},
    {"interactive", 0, NULL, FLAG(interactive), "a step that keeps no other waiting", NULL, SRUN},
    {"job-name", 'J', "NAME", TEXT(spec.name), "the job's name", "*_JOB_NAME"},
    {"jobid", 0, "ID", NUMBER(job_id), "run a step in this job", "SLURM_JOBID,SLURM_JOB_ID", SRUN},
    {"kill-command", 'K', "[SIGNAL]", READ(read_kill_command, kill_signal), "signal the command if the job ends first", "*_KILL_CMD", SALLOC},
    {"kill-on-bad-exit", 'K', "[0|1]", READ(read_choice, kill_on_bad_exit), "end the step when any task fails", "SLURM_KILL_BAD_EXIT", SRUN},
    {"kill-on-invalid-dep", 0, "yes|no", READ(read_choice, spec.kill_on_invalid_dep), "cancel it if its dependency fails", NULL, SBATCH},
    {"label", 'l', NULL, FLAG(label), "start each line with the task's number", "SLURM_LABELIO", SRUN},
    {"licenses", 'L', "LIST", TEXT(spec.licenses), "licenses to hold, such as solver:2"},
    {"mail-type", 0, "EVENTS", READ(read_mail_type, spec), "kept with the job; no mail is sent"},
    {"mail-user", 0, "ADDRESS", TEXT(spec.mail_user), "kept with the job; no mail is sent"},
    {"mem", 0, "SIZE", READ(read_memory, spec.mem_mb), "memory on each node; 0 for all of it", "*_MEM_PER_NODE"},
    {"mem-per-cpu", 0, "SIZE", READ(read_memory, spec.mem_mb), "memory for each CPU", "*_MEM_PER_CPU"},
    {"mem-per-gpu", 0, "SIZE", READ(read_memory, spec.mem_mb), "memory for each GPU", "*_MEM_PER_GPU"},
    {"mincpus", 0, "N", AMOUNT(min_cpus), "the least CPUs on each node"},
    {"mpi", 0, "TYPE", READ(read_mpi, mpi), "only none", "SLURM_MPI_TYPE", SRUN},
    {"multi-prog", 0, NULL, FLAG(multi_prog), "the command is a file that gives each task its own", "SRUN_MULTI_PROG", SRUN},
    {"nice", 0, "[N]", READ(read_nice, spec), "lower the job's priority"},
    {"no-requeue", 0, NULL, READ(read_no, spec.requeue), "never run it again", "*_NO_REQUEUE", SBATCH},
    {"no-shell", 0, NULL, BOOLEAN(no_shell), "allocate, and exit without running a command", NULL, SALLOC},
    {"nodefile", 'F', "FILE", TEXT(node_file), "use the nodes in this file"},
    {"nodelist", 'w', "NODES", TEXT(spec.nodelist), "use these nodes"},
    {"nodes", 'N', "MIN[-MAX]", READ(read_nodes, spec), "how many nodes", "SLURM_JOB_NUM_NODES,SLURM_NNODES"},
    {"ntasks,tasks", 'n', "N", AMOUNT(ntasks), "how many tasks", "SLURM_NPROCS,SLURM_NTASKS"},
    {"ntasks-per-core", 0, "N", AMOUNT(ntasks_per_core), "the most tasks on a core", "SLURM_NTASKS_PER_CORE"},
    {"ntasks-per-gpu", 0, "N", AMOUNT(ntasks_per_gpu), "tasks for each GPU", "SLURM_NTASKS_PER_GPU"},
    {"ntasks-per-node,tasks-per-node", 0, "N", AMOUNT(ntasks_per_node), "tasks on each node", "SLURM_NTASKS_PER_NODE"},
    {"ntasks-per-socket", 0, "N", AMOUNT(ntasks_per_socket), "the most tasks on a socket", "SLURM_NTASKS_PER_SOCKET"},
    {"oom-kill-step", 0, "[0|1]", READ(read_choice, spec.oom_kill_step), "end a step when the kernel kills any of its processes for memory", "*_OOM_KILL_STEP"},
    {"open-mode", 0, "MODE", READ(read_open_mode, spec), "append to output files, or truncate them", "*_OPEN_MODE", SBATCH | SRUN},
    {"output", 'o', "PATTERN", TEXT(spec.output), "the file for standard output", "SBATCH_OUTPUT,SLURM_STDOUTMODE,SRUN_OUTPUT", SBATCH | SRUN},
    {"overcommit", 'O', NULL, BOOLEAN(overcommit), "allow more tasks than CPUs", "*_OVERCOMMIT"},
    {"overlap", 0, NULL, FLAG(overlap), "share CPUs and GPUs with other steps", "SLURM_OVERLAP", SRUN},
    {"oversubscribe", 's', NULL, BOOLEAN(oversubscribe), "kept with the job; jobs never share a CPU"},
    {"parsable", 0, NULL, FLAG(parsable), "print only the job's id", NULL, SBATCH},
    {"partition", 'p', "NAMES", TEXT(spec.partition), "run in the first of these that has room", "*_PARTITION"},
    {"prefer", 0, "FEATURES", TEXT(spec.prefer), "features to have if such nodes are free"},
    {"preserve-env", 'E', NULL, FLAG(preserve_env), "keep the job's task and node counts in the environment", NULL, SRUN},
    {"priority", 0, "N", READ(read_priority, spec), "set the priority; for administrators"},
    {"propagate", 0, "[LIMITS]", READ(read_propagate, propagate), "which ulimit values the job inherits", NULL, SBATCH | SRUN},
    {"pty", 0, NULL, FLAG(pty), "run task 0 on a terminal", NULL, SRUN},
    {"qos", 'q', "NAME", TEXT(spec.qos), "kept with the job; no limits follow from it", "*_QOS"},
    {"quiet", 'Q', NULL, FLAG(quiet), "print only errors"},
    {"quit-on-interrupt", 0, NULL, FLAG(quit_on_interrupt), "end the step at the first Ctrl-C", NULL, SRUN},
    {"disable-status", 'X', NULL, FLAG(pass_interrupt), "pass Ctrl-C straight to the tasks", "SLURM_DISABLE_STATUS", SRUN},
    {"relative", 'r', "N", NUMBER(relative), "start from this one of the job's nodes", NULL, SRUN},
    {"requeue", 0, NULL, READ(read_choice, spec.requeue), "run it again if its node fails", "*_REQUEUE", SBATCH},
    {"reservation", 0, "NAME", TEXT(spec.reservation), "run in this reservation", "*_RESERVATION"},
    {"signal", 0, "SIGNAL@SECONDS", READ(read_signal, spec), "warn the steps, or with B: the script, of the time limit", "*_SIGNAL"},
    {"sockets-per-node", 0, "N", AMOUNT(sockets_per_node), "use nodes with at least this many"},
    {"spread-job", 0, NULL, BOOLEAN(spread), "use as many nodes as possible", "*_SPREAD_JOB"},
    {"test-only", 0, NULL, FLAG(test_only), "check it and say when it would start", NULL, SBATCH | SRUN},
    {"threads-per-core", 0, "N", AMOUNT(threads_per_core), "use at most this many threads of a core", "*_THREADS_PER_CORE"},
    {"time", 't', "TIME", READ(read_minutes, spec.time_limit_min), "the time limit, such as 90 or 1-12:00:00", "*_TIMELIMIT"},
    {"time-min", 0, "TIME", READ(read_minutes, spec.time_min_min), "the shortest limit that would do"},
    {"tmp", 0, "SIZE", READ(read_size, spec.tmp_mb), "the least temporary disk on each node"},
    {"tres-bind", 0, "gres/gpu:METHOD", READ(read_tres_bind, spec), "the same as --gpu-bind=METHOD", "*_TRES_BIND"},
    {"tres-per-task", 0, "LIST", READ(read_tres_per_task, spec), "such as cpu=4,gres/gpu=1", "SBATCH_TRES_PER_TASK,SALLOC_TRES_PER_TASK"},
    {"unbuffered", 'u', NULL, FLAG(unbuffered), "pass output on without waiting for whole lines", "SLURM_UNBUFFEREDIO", SRUN},
    {"use-min-nodes", 0, NULL, BOOLEAN(use_min_nodes), "of a range of node counts, prefer the least", "*_USE_MIN_NODES"},
    {"wait", 'W', NULL, FLAG(wait), "wait for the job to end, and exit as it does", "*_WAIT", SBATCH},
    {"wait", 'W', "SECONDS", NUMBER(wait_s), "end the step this long after its first task", "SLURM_WAIT", SRUN},
    {"wckey", 0, "KEY", TEXT(spec.wckey), "a label to keep with the job", "*_WCKEY"},
    {"whole", 0, NULL, FLAG(whole), "give the step all the job's CPUs on its nodes", NULL, SRUN},
    {"wrap", 0, "COMMAND", TEXT(wrap), "run this shell command in place of a script", NULL, SBATCH},

    IGNORED("acctg-freq", 0, "V", ALL), IGNORED("bell", 0, NULL, SALLOC),
    IGNORED("delay-boot", 0, "V", ALL),
    IGNORED("external-launcher", 0, NULL, SRUN), IGNORED("extra", 0, "V", ALL),
    IGNORED("mem-bind,mem_bind", 0, "V", ALL), IGNORED("msg-timeout", 0, "V", SRUN), IGNORED("network", 0, "V", ALL),
    IGNORED("no-bell", 0, NULL, SALLOC), IGNORED("no-kill", 'k', "[V]", ALL),
    IGNORED("profile", 0, "V", ALL), IGNORED("slurmd-debug", 0, "V", SRUN), IGNORED("stepmgr", 0, NULL, ALL),
    IGNORED("switches", 0, "V", ALL), IGNORED("threads", 'T', "V", SRUN), IGNORED("verbose", 'v', NULL, ALL),
    IGNORED("wait-all-nodes", 0, "V", SBATCH | SALLOC),

    UNSUPPORTED("batch", 0, "V", NULL, NULL, SBATCH), UNSUPPORTED("bb", 0, "V", NULL), UNSUPPORTED("bbf", 0, "V", NULL),
    UNSUPPORTED("bcast", 0, "[V]", NULL, NULL, SRUN), UNSUPPORTED("cluster-constraint", 0, "V", NULL),
    UNSUPPORTED("container", 0, "V", NULL), UNSUPPORTED("core-spec", 'S', "V", NULL),
    UNSUPPORTED("cpu-freq", 0, "V", NULL), UNSUPPORTED("epilog", 0, "V", NULL, NULL, SRUN),
    UNSUPPORTED("gid", 0, "V", "run the command as that group"),
    UNSUPPORTED("het-group", 0, "V", NULL, NULL, SRUN), UNSUPPORTED("mcs-label", 0, "V", NULL),
    UNSUPPORTED("no-allocate", 'Z', NULL, NULL, NULL, SRUN), UNSUPPORTED("power", 0, "V", NULL),
    UNSUPPORTED("prolog", 0, "V", NULL, NULL, SRUN), UNSUPPORTED("reboot", 0, NULL, NULL),
    UNSUPPORTED("resv-ports", 0, "[V]", NULL), UNSUPPORTED("segment", 0, "V", NULL),
    UNSUPPORTED("send-libs", 0, "[V]", NULL, NULL, SRUN), UNSUPPORTED("task-epilog", 0, "V", NULL, NULL, SRUN),
    UNSUPPORTED("task-prolog", 0, "V", NULL, NULL, SRUN), UNSUPPORTED("thread-spec", 0, "V", NULL),
    UNSUPPORTED("uid", 0, "V", "run the command as that user"),
    UNSUPPORTED("x11", 0, "[V]", NULL),
    UNSUPPORTED("container-env", 0, "V", NO_PLUGINS), UNSUPPORTED("container-image", 0, "V", NO_PLUGINS),
    UNSUPPORTED("container-mounts", 0, "V", NO_PLUGINS), UNSUPPORTED("container-name", 0, "V", NO_PLUGINS),
    UNSUPPORTED("container-workdir", 0, "V", NO_PLUGINS), UNSUPPORTED("container-writable", 0, NULL, NO_PLUGINS),
    UNSUPPORTED("no-container-mount-home", 0, NULL, NO_PLUGINS), UNSUPPORTED("image", 0, "V", NO_PLUGINS),
    UNSUPPORTED("module", 0, "V", NO_PLUGINS),
};
// clang-format on

_Static_assert(COUNT(rows) <= MOST_OPTIONS, "raise MOST_OPTIONS");

enum { BAD_USAGE = 255 };

const struct command_syntax sbatch_syntax = {"sbatch",
                                             "[SCRIPT [ARGUMENTS]]",
                                             "Queue a script as a job. With no script, it is read from standard input.",
                                             rows,
                                             COUNT(rows),
                                             "SBATCH",
                                             SBATCH,
                                             true,
                                             BAD_USAGE};
const struct command_syntax srun_syntax = {
    "srun",
    "COMMAND [ARGUMENTS]",
    "Run tasks and wait for them: inside a job as a step, or else as a job of their own.",
    rows,
    COUNT(rows),
    "SLURM,SRUN",
    SRUN,
    true,
    BAD_USAGE};
const struct command_syntax salloc_syntax = {
    "salloc",
    "[COMMAND [ARGUMENTS]]",
    "Hold resources while a command or a shell runs here; srun then uses them.",
    rows,
    COUNT(rows),
    "SALLOC",
    SALLOC,
    true,
    BAD_USAGE};
