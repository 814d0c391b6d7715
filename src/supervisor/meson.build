programs += {
  'berth-supervisor': [
    files(
      'callers.c', 'claims.c', 'container.c', 'fence.c', 'guests.c', 'hooks.c', 'job.c', 'journal.c', 'loop.c', 'main.c',
      'memory.c', 'meter.c', 'mpi.c', 'pmi.c', 'pool.c', 'script.c', 'steps.c', 'streams.c', 'stuck.c', 'suspend.c',
      'task.c', 'trial.c', 'unoffered.c', 'user.c',
    ),
    [cgroups, proto],
  ],
}
