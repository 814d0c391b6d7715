policy = declare_dependency(
  dependencies: [model, cc.find_library('m')],
  link_with: static_library(
    'policy',
    'admission.c', 'assoc_policy.c', 'charge.c', 'fair_share.c', 'limit_kinds.c', 'limits.c', 'meter.c', 'policy.c',
    'priority.c', 'tree.c',
    'resources.c', 'sacctmgr/assignment.c', 'sacctmgr/edit_clean.c', 'sacctmgr/edit_report.c',
    'sacctmgr/edit_resources.c', 'sacctmgr/edit_rights.c', 'sacctmgr/edit_delete.c', 'sacctmgr/spelling.c',
    'sacctmgr/transaction.c',
    'sacctmgr/dump.c', 'sacctmgr/edit.c', 'sacctmgr/edit_check.c', 'sacctmgr/edit_values.c', 'sacctmgr/selection.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
