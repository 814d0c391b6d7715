programs += {
  'berth': [
    files(
      'client.c', 'daemons.c', 'down.c', 'filters.c', 'gpus.c', 'inheritance.c', 'listing.c', 'main.c', 'measure.c',
      'multi_prog.c', 'report.c', 'sacct.c', 'salloc.c', 'say.c', 'sbatch.c', 'scancel.c', 'scontrol.c',
      'scontrol_show.c', 'scontrol_update.c', 'seff.c', 'sieve.c', 'sinfo.c', 'squeue.c', 'srun.c', 'srun_step.c',
      'srun_streams.c', 'sstat.c', 'submission.c', 'up.c',
    ),
    [options, format, proto],
  ],
}
