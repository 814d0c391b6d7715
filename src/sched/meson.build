sched = declare_dependency(
  dependencies: policy,
  link_with: static_library(
    'sched',
    'choose.c', 'cores.c', 'demand.c', 'fit.c', 'gauges.c', 'gpus.c', 'holding.c', 'never.c', 'never_gpus.c',
    'offers.c', 'pass.c', 'place.c', 'pool.c', 'preempt.c', 'queues.c', 'rank.c', 'rehearsal.c', 'sched.c',
    'shapes.c', 'slices.c', 'step_gres.c', 'step_share.c', 'steps.c', 'switches.c', 'timeline.c', 'victims.c', 'window.c',
    dependencies: policy,
    implicit_include_directories: false,
  ),
)
