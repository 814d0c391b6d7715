# Printing, for every program that a user runs.
output = declare_dependency(
  dependencies: options,
  link_with: static_library('output', 'common/output.c', dependencies: options, implicit_include_directories: false),
)

cmd_needs = [client, explain, hooks, output]

# What `berth` shares with the programs that it runs.
cmd_common = declare_dependency(
  dependencies: cmd_needs,
  link_with: static_library(
    'cmd_common',
    'admin/daemon_process.c', 'admin/daemons.c', 'admin/local_nodes.c', 'admin/scope.c', 'admin/state_choice.c',
    'admin/systemd.c', 'admin/systemd_files.c', 'admin/token.c',
    'common/job_lookup.c',
    dependencies: cmd_needs,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth': [
    files(
      'main.c',
      'accounting/past_reservations.c', 'accounting/sacctmgr_accounts.c', 'accounting/sacctmgr_fields.c',
      'accounting/sacctmgr_jobs.c', 'accounting/sacctmgr_json.c', 'accounting/sacctmgr_past.c', 'accounting/sacctmgr_service.c',
      'accounting/sacctmgr_words.c', 'common/reference.c', 'common/tres_catalogue.c', 'control/scontrol_assoc_mgr.c',
      'accounting/sacct_kept.c', 'accounting/sreport_layout.c', 'accounting/sreport_sizes.c',
      'accounting/sacct.c', 'accounting/sacct_filter.c', 'accounting/sacctmgr.c', 'accounting/sacctmgr_show.c',
      'accounting/seff.c', 'accounting/sreport.c', 'accounting/sreport_capacity.c', 'accounting/sreport_context.c',
      'accounting/sreport_tables.c', 'accounting/sshare.c', 'accounting/usage.c',
      'admin/adopt.c', 'admin/down.c', 'admin/down_guard.c', 'admin/machines.c', 'admin/serve.c', 'admin/up.c',
      'common/filters.c', 'common/job_end.c', 'common/json_output.c', 'common/listing.c', 'common/measure.c',
      'common/own_node.c', 'common/prompt.c', 'common/report.c',
      'control/scancel.c', 'control/scontrol.c', 'control/scontrol_jobs.c', 'control/scontrol_reserve.c',
      'control/scontrol_show.c', 'control/scontrol_update.c',
      'control/scancel_talk.c', 'control/scontrol_daemons.c', 'control/scontrol_processes.c',
      'control/scontrol_resize.c', 'control/scontrol_update_job.c', 'control/scontrol_watch.c',
      'control/scontrol_config.c', 'control/scontrol_words.c',
      'admin/boot.c', 'admin/emulate.c', 'control/scontrol_nodes.c', 'control/strigger.c',
      'inspect/beside_slurm.c', 'inspect/gpus.c', 'inspect/logs.c', 'inspect/shell.c', 'inspect/wait.c',
      'inspect/why.c',
      'query/sdiag.c', 'query/sinfo.c', 'query/sprio.c', 'query/squeue.c', 'query/sstat.c',
      'srun/broadcast.c', 'srun/mpi_offer.c', 'srun/multi_prog.c', 'srun/sattach.c', 'srun/sbcast.c',
      'srun/srun.c', 'srun/srun_step.c', 'srun/srun_streams.c', 'srun/own_terminal.c', 'srun/task_ends.c',
      'srun/libraries.c', 'srun/srun_options.c', 'srun/step_bcast.c', 'srun/step_parts.c', 'srun/step_request.c',
      'submit/ownership.c',
      'submit/launch_options.c', 'submit/x11_forward.c', 'submit/x11_screen.c',
      'submit/components.c',
      'submit/giving_up.c', 'submit/verbose.c', 'srun/step_variables.c',
      'submit/cli_filter.c', 'submit/inheritance.c', 'submit/salloc.c', 'submit/sbatch.c',
      'submit/crontab_text.c', 'submit/scrontab.c', 'submit/submission.c',
    ),
    [cmd_common],
  ],
  'berth-backup': [files('admin/backup.c', 'admin/restored.c', 'admin/store_copy.c'), [cmd_common, conf, privsep, store]],
  'berth-join': [files('admin/join.c', 'admin/join_exchange.c'), [cmd_common, gpu, privsep, tls]],
  'berth-top': [files('inspect/top.c', 'inspect/top_draw.c'), [cmd_common, dependency('ncursesw')]],
}

subdir('doctor')
subdir('sim')
subdir('web')
