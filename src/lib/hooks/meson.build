hooks = declare_dependency(
  dependencies: wire,
  link_with: static_library(
    'hooks',
    'client_hooks.c', 'process.c',
    dependencies: wire,
    implicit_include_directories: false,
  ),
)
