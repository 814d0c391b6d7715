suites += {
  'test_strangers': [files('test_strangers.c'), [net]],
}
