/* The commands. */
#pragma once

#include "cmd/common/output.h"

/* Each takes its arguments without its own name, and returns the exit status. */
typedef int command_main(const char *const *words, size_t count);

command_main sbatch_main, srun_main, salloc_main, squeue_main, sinfo_main, scancel_main, scontrol_main, sacct_main;
command_main scrontab_main;
command_main sstat_main, seff_main, up_main, down_main, serve_main, gpus_main, drain_main, resume_main;
command_main why_main, topo_main, logs_main, wait_main, shell_main;
command_main sacctmgr_main, sprio_main, sshare_main, sdiag_main, sreport_main, usage_main;
command_main token_main, machines_main, revoke_main, sattach_main, sbcast_main, adopt_main;
command_main strigger_main, boot_main, emulate_main;
