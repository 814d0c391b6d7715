suites += {
  'test_conf': [files('test_conf.c'), [conf]],
}
