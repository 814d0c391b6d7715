suites += {
  'test_controller': [files('test_controller.c', 'world.c'), [controller]],
  'test_timetables': [files('test_timetables.c', 'world.c'), [controller]],
  'test_long_work': [files('test_long_work.c', 'world.c'), [controller]],
  'test_recurrence': [files('test_recurrence.c'), [controller]],
  'test_site_keys': [files('test_site_keys.c', 'world.c'), [controller]],
  'test_store_reads': [files('test_store_reads.c', 'world.c'), [controller]],
  'test_user_cache': [files('test_user_cache.c'), [controller]],
}
