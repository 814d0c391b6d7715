explain = declare_dependency(
  dependencies: sched,
  link_with: static_library(
    'explain',
    'ended.c', 'origins.c', 'outages.c', 'resources.c', 'rules.c', 'running.c', 'shortage.c', 'suggest.c', 'waiting.c',
    'infeasible.c', 'infeasible_gpus.c', 'words.c',
    'slurm/gpus.c', 'slurm/records.c', 'slurm/why.c',
    dependencies: sched,
    implicit_include_directories: false,
  ),
)
