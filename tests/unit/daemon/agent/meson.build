suites += {
  'test_agent': [files('test_agent.c'), [agent]],
}
