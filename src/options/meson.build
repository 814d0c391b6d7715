options = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'options',
    'directives.c', 'help.c', 'job_options.c', 'job_table.c', 'job_values.c', 'options.c', 'say.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
