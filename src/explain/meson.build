explain = declare_dependency(
  dependencies: sched,
  link_with: static_library(
    'explain',
    'ended.c', 'origins.c', 'outages.c', 'resources.c', 'rules.c', 'running.c', 'shortage.c', 'slurm_gpus.c',
    'slurm_records.c', 'slurm_why.c', 'suggest.c', 'waiting.c', 'words.c',
    dependencies: sched,
    implicit_include_directories: false,
  ),
)
