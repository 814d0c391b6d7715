programs += {
  'berth-supervisor': [
    files(
      'callers.c', 'claims.c', 'container.c', 'fence.c', 'guests.c', 'hooks.c', 'job.c', 'journal.c', 'loop.c', 'main.c',
      'meter.c', 'mpi.c', 'pmi.c', 'script.c', 'steps.c', 'streams.c', 'stuck.c', 'task.c', 'user.c',
    ),
    [cgroups, proto],
  ],
}
