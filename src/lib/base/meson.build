base = declare_dependency(
  include_directories: include,
  # Before glibc 2.34, these are not part of libc.
  link_args: '-pthread',
  dependencies: cc.find_library('dl'),
  link_with: static_library(
    'base',
    'arena.c', 'buf.c', 'cron.c', 'dates.c', 'env.c', 'error.c', 'error_code.c',
    'files.c', 'heap.c', 'hostlist.c', 'log.c', 'map.c', 'numa.c', 'old_libc.c', 'pidfd.c', 'pidfile.c', 'poller.c',
    'host.c', 'keywords.c', 'procfs.c', 'spawn.c', 'program.c', 'ranges.c', 'sysfs.c', 'text.c', 'textfile.c', 'units.c', 'util.c',
    include_directories: include,
    implicit_include_directories: false,
  ),
)
