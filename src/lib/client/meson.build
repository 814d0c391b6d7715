client = declare_dependency(
  dependencies: [format, wire],
  link_with: static_library(
    'client',
    'client.c', 'supervisor.c',
    dependencies: [format, wire],
    implicit_include_directories: false,
  ),
)
