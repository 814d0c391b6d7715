suites += {
  'test_explain': [files('test_explain.c'), [conf, explain, options]],
}
