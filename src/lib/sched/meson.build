sched = declare_dependency(
  dependencies: policy,
  link_with: static_library(
    'sched',
    'attempt.c', 'pass.c', 'sched.c', 'whatif.c',
    'backfill/alloc.c', 'backfill/limit_counters.c', 'backfill/plan.c', 'backfill/timeline.c', 'backfill/window.c',
    'place/choose.c', 'place/cores.c', 'place/demand.c', 'place/fit.c', 'place/free_index.c', 'place/gpus.c',
    'place/offers.c', 'place/place.c', 'place/pool.c', 'place/rank.c',
    'place/slices.c', 'place/switches.c',
    'preempt/preempt.c', 'preempt/victims.c',
    'queue/queues.c', 'queue/reasons.c', 'queue/shape_class.c', 'queue/shape_tree.c', 'queue/shapes.c',
    dependencies: policy,
    implicit_include_directories: false,
  ),
)
