sqlite = dependency('sqlite3', version: '>= 3.26')
store_needs = [model, sqlite, dependency('threads')]
if libpq.found()
  store_needs += libpq.partial_dependency(compile_args: true) # the library is opened at run time
  postgres_sources = [
    'db/libpq.c', 'db/postgres.c', 'db/postgres_connect.c', 'db/postgres_lead.c', 'db/postgres_session.c',
  ]
else
  postgres_sources = ['db/postgres_absent.c']
endif

store = declare_dependency(
  dependencies: store_needs,
  link_with: static_library(
    'store',
    'backup.c', 'batch.c', 'copy.c', 'counters.c', 'documents.c', 'history.c', 'kept.c', 'history_page.c', 'load.c',
    'lookup.c', 'purge.c', 'repair.c', 'restore.c', 'salvage.c', 'schema.c', 'specs.c', 'store.c', 'transactions.c',
    'db/db.c', 'db/driver.c', postgres_sources,
    'db/sqlite.c', 'db/sqlite_check.c', 'db/sqlite_file.c', 'db/sqlite_room.c', 'db/statement.c',
    dependencies: store_needs,
    implicit_include_directories: false,
  ),
)
