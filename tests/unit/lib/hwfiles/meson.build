suites += {
  'test_wiring_file': [files('test_wiring_file.c'), [hwfiles]],
}
