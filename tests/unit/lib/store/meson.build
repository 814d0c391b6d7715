suites += {
  'test_migration': [files('test_migration.c'), [store]],
  'test_store': [files('test_store.c'), [store]],
}
