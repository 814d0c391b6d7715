sched = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'sched',
    'choose.c', 'cores.c', 'demand.c', 'fit.c', 'forecast.c', 'gpus.c', 'never.c', 'never_gpus.c', 'offers.c',
    'pass.c', 'place.c', 'pool.c', 'rank.c', 'rehearsal.c', 'sched.c', 'shapes.c', 'slices.c', 'step_gres.c',
    'step_share.c', 'steps.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
