options = declare_dependency(
  dependencies: launch,
  link_with: static_library(
    'options',
    'container_options.c', 'directives.c', 'help.c', 'job_options.c', 'job_sizes.c',
    'job_table.c', 'job_values.c', 'options.c',
    dependencies: launch,
    implicit_include_directories: false,
  ),
)
