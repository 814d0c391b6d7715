suites += {
  'test_broker': [files('test_broker.c'), [broker_calls]],
}
