accounting = declare_dependency(
  dependencies: [store, wire],
  link_with: static_library(
    'accounting',
    'answer.c', 'usage.c',
    dependencies: [store, wire],
    implicit_include_directories: false,
  ),
)
