steps = declare_dependency(
  dependencies: [launch, sched],
  link_with: static_library(
    'steps',
    'components.c', 'cpus.c', 'gpu_part.c', 'gres.c', 'options.c', 'steps.c',
    dependencies: [launch, sched],
    implicit_include_directories: false,
  ),
)
