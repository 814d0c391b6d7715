suites += {
  'test_channel': [files('test_channel.c'), [wire]],
}
