statedir = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'statedir',
    'membership.c', 'paths.c', 'reserved_ids.c', 'service_account.c', 'state.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
