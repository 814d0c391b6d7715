privsep_needs = [wire, dependency('threads')]

privsep = declare_dependency(
  dependencies: privsep_needs,
  link_with: static_library(
    'privsep',
    'all_threads.c', 'broker.c', 'privilege.c', 'syscall_filter.c',
    dependencies: privsep_needs,
    implicit_include_directories: false,
  ),
)
