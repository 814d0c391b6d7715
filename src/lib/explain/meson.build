explain = declare_dependency(
  dependencies: sched,
  link_with: static_library(
    'explain',
    'ended.c', 'explanation.c', 'infeasible.c', 'infeasible_gpus.c', 'inquiry.c', 'neighbours.c', 'origins.c', 'outages.c',
    'resources.c', 'rules.c', 'running.c', 'shared_gpus.c', 'shortage.c', 'study.c', 'suggest.c', 'waiting.c', 'words.c',
    'components.c',
    'slurm/gpus.c', 'slurm/records.c', 'slurm/why.c',
    dependencies: sched,
    implicit_include_directories: false,
  ),
)
