/* job_options: the options of sbatch, srun and salloc, and how they bear on each other.
 *
 * Options come from several sources in turn: the site's defaults, the script, the environment, the command line and
 * the site's filter. A later source replaces what an earlier one gave, even through a different option. Within one
 * source, options that exclude each other are refused. The rows are in job_table.c. */
#pragma once

#include "lib/model/job.h"
#include "lib/options/options.h"

enum { SBATCH = 1, SRUN = 2, SALLOC = 4 };

extern const struct command_syntax sbatch_syntax, srun_syntax, salloc_syntax;

/* Text that was not given is NULL, except in `spec`. */
struct job_options {
    JobSpec spec; /* borrows its strings from the parser */
    Container container;
    const char *clusters, *export, *export_file, *propagate, *node_file, *wrap, *mpi, *hint, *cpu_bind;
    const char *prolog, *epilog, *task_prolog, *task_epilog, *het_groups;
    const char *bcast; /* "" if it names no place */
    bool inherits;     /* job_options_inherit() has been called */
    bool quiet, test_only, parsable, wait, login_environment, ignore_pbs;
    bool label, unbuffered, pty, overlap, exact, whole, multi_prog, preserve_env, quit_on_interrupt, pass_interrupt,
        interactive, external_launcher;
    uint32_t job_id, relative, wait_s, immediate_s, kill_signal;
    Choice kill_on_bad_exit;
    Choice send_libs;
    const char *bcast_exclude;
    bool wait_for_children, counts_ports;
    uint32_t port_count;
    Choice rings_bell;
    bool is_only_job_exclusive; /* --exclusive has a value, and says nothing about srun's step */
    uint32_t verbosity;
    uint64_t ignored_signals; /* bit n is signal n */
    const char *warning;      /* about something that was put right */
};

/* Points the parser at fresh options. */
void job_options_begin(struct parser *parser, const struct command_syntax *syntax, struct job_options *options);
/* Call after each source: refuses options that exclude each other, and lets this source's replace earlier ones. */
bool job_options_reconcile(struct parser *parser);
/* Reads the environment and then the command line, and reconciles after each. */
bool job_options_read_invocation(struct parser *parser, const char *const *words, size_t count);
/* For srun inside a job: drops inherited counts that its own options contradict. */
void job_options_inherit(struct parser *parser);
/* Makes the options afresh from the journal, after that has been edited. */
bool job_options_replay(struct parser *parser);
/* Call last: reads node files and checks the options against each other. */
bool job_options_finish(struct parser *parser);
/* Whether srun's step takes only the CPUs that its tasks need, and not all that its job has. */
bool job_options_step_is_exact(const struct job_options *options);

/* The options whose variables an srun inside a job reads. The job's other variables only describe the job. */
#define STEP_VARIABLES                                                                                                 \
    "jobid,ntasks,nodes,ntasks-per-node,cpus-per-task,cpus-per-gpu,gres,distribution,overcommit,export,open-mode,gpu-" \
    "bind,gpu-freq,oom-kill-step,cpu-bind,hint,mpi,label,"                                                             \
    "unbuffered,kill-on-bad-exit,wait,overlap,exact,output,error,input,chdir,multi-prog,prolog,epilog,task-prolog,"    \
    "task-epilog,container,container-id,resv-ports,threads-per-core,ntasks-per-core,ntasks-per-socket,time,bcast,"     \
    "bcast-exclude,send-libs,disable-status,immediate,verbose,cpu-freq,mem-bind,gpu-share"
