programs += {
  'berth-supervisor': [
    files(
      'callers.c', 'job.c', 'journal.c', 'loop.c', 'main.c', 'script.c', 'steps.c', 'streams.c', 'stuck.c', 'suspend.c',
      'task.c', 'usage.c',
      'extern/adopt.c',
      'memory/pool.c', 'memory/watch.c',
      'mpi/pmi.c', 'mpi/pmix_launch.c',
      'setup/confine.c', 'setup/container.c', 'setup/gpu_claims.c', 'setup/hooks.c', 'setup/trial.c',
      'setup/unoffered.c', 'setup/user.c',
    ),
    [cgroup, launch, wire],
  ],
}
