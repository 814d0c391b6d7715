suites += {
  'test_phase': [files('test_phase.c'), [supervisor]],
}
