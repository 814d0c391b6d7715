suites += {
  'test_controller': [files('test_controller.c'), [controller]],
  'test_recurrence': [files('test_recurrence.c'), [controller]],
  'test_user_cache': [files('test_user_cache.c'), [controller]],
}
