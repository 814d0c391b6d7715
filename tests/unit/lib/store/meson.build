suites += {
  'test_store': [files('test_store.c'), [store]],
}
