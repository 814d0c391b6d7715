sched = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'sched',
    'demand.c', 'fit.c', 'forecast.c', 'never.c', 'pass.c', 'place.c', 'pool.c', 'sched.c', 'steps.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
