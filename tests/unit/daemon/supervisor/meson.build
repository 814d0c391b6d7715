suites += {
  'test_phase': [files('test_phase.c'), [supervisor]],
  'test_pidfd': [files('test_pidfd.c'), []],
}
