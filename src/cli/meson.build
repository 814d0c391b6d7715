commands_need = [client, explain]

# What the commands share, with each other and with the programs that `berth` runs.
speaking = declare_dependency(
  dependencies: commands_need,
  link_with: static_library(
    'speaking',
    'daemons.c', 'invitation.c', 'state.c', 'story.c',
    dependencies: commands_need,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth': [
    files(
      'adopt.c', 'beside_slurm.c', 'broadcast.c', 'down.c', 'down_guard.c', 'filters.c', 'gpus.c', 'inheritance.c',
      'json_output.c', 'listing.c',
      'logs.c', 'machines.c', 'main.c', 'measure.c', 'multi_prog.c', 'own_node.c', 'prompt.c', 'report.c', 'sacct.c', 'sacctmgr.c',
      'sacctmgr_show.c', 'salloc.c', 'sattach.c', 'sbatch.c', 'sbcast.c', 'scancel.c', 'scontrol.c',
      'scontrol_reserve.c', 'scontrol_show.c', 'scontrol_update.c', 'sdiag.c', 'seff.c', 'serve.c',
      'shell.c', 'sieve.c', 'sinfo.c', 'site_hooks.c', 'sprio.c', 'squeue.c', 'sreport.c', 'sreport_capacity.c', 'sreport_tables.c', 'srun.c', 'srun_step.c',
      'srun_streams.c', 'sshare.c', 'sstat.c', 'submission.c', 'up.c', 'usage.c', 'wait.c', 'why.c',
    ),
    [speaking],
  ],
  'berth-backup': [files('backup.c', 'restored.c'), [speaking, conf, store]],
  'berth-join': [files('join.c'), [speaking, gpu_vendors, tls]],
  'berth-top': [files('top.c', 'top_draw.c'), [speaking, dependency('ncursesw')]],
}
