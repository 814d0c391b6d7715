suites += {
  'test_machine': [files('test_machine.c'), [gpu]],
}
