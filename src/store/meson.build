sqlite = dependency('sqlite3', version: '>= 3.35')

store = declare_dependency(
  dependencies: [proto, sqlite],
  link_with: static_library(
    'store',
    'changes.c', 'history.c', 'load.c', 'schema.c', 'store.c', 'usage.c',
    dependencies: [proto, sqlite],
    implicit_include_directories: false,
  ),
)
