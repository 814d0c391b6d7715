client = declare_dependency(
  dependencies: [format, options, proto],
  link_with: static_library(
    'client',
    'client.c',
    dependencies: [format, options, proto],
    implicit_include_directories: false,
  ),
)
