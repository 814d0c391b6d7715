policy = declare_dependency(
  dependencies: [model, cc.find_library('m')],
  link_with: static_library(
    'policy',
    'caps.c', 'dump.c', 'edit.c', 'edit_check.c', 'edit_values.c', 'fair_share.c', 'limit_kinds.c', 'meter.c',
    'policy.c', 'priority.c', 'standing.c', 'tree.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
