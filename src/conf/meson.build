conf = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'conf',
    'gres.c', 'keys.c', 'lines.c', 'load.c', 'nodes.c', 'partitions.c', 'problems.c', 'show.c', 'site_keys.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
