sched = declare_dependency(
  dependencies: policy,
  link_with: static_library(
    'sched',
    'attempt.c', 'choose.c', 'cores.c', 'demand.c', 'fit.c', 'forms.c', 'gauges.c', 'gpus.c',
    'holding.c', 'never.c', 'never_gpus.c', 'offers.c', 'pass.c', 'place.c', 'plan.c', 'pool.c',
    'preempt.c', 'queues.c', 'rank.c', 'reasons.c', 'rehearsal.c', 'sched.c', 'shapes.c', 'shelf.c',
    'slices.c', 'step_gres.c', 'step_options.c', 'step_share.c', 'steps.c', 'stock.c', 'switches.c', 'timeline.c',
    'victims.c',
    'window.c',
    dependencies: policy,
    implicit_include_directories: false,
  ),
)
