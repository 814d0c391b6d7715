sqlite = dependency('sqlite3', version: '>= 3.35')
# The library is opened at run time.
libpq_header = dependency('libpq', version: '>= 14').partial_dependency(compile_args: true)
store_needs = [wire, sqlite, libpq_header, dependency('threads')]

store = declare_dependency(
  dependencies: store_needs,
  link_with: static_library(
    'store',
    'changes.c', 'copy.c', 'db.c', 'history.c', 'load.c', 'postgres.c', 'postgres_lead.c', 'purge.c', 'repair.c',
    'rollback.c', 'schema.c', 'sqlite.c', 'sqlite_schema.c', 'store.c', 'usage.c',
    dependencies: store_needs,
    implicit_include_directories: false,
  ),
)
