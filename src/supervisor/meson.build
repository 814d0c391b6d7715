programs += {
  'berth-supervisor': [
    files('job.c', 'journal.c', 'loop.c', 'main.c', 'script.c', 'steps.c', 'streams.c', 'task.c', 'user.c'),
    [proto],
  ],
}
