suites += {
  'test_books': [files('test_books.c'), [conf, sched]],
  'test_effort': [files('test_effort.c'), [conf, sched]],
  'test_het': [files('test_het.c'), [conf, sched]],
  'test_naive': [files('test_naive.c'), [conf, sched]],
  'test_placement': [files('test_placement.c', 'machines.c', 'oracle.c'), [conf, sched, hwfiles]],
  'test_policy': [files('test_policy.c'), [conf, sched]],
  'test_sched': [files('test_sched.c'), [conf, sched]],
  'test_sleep': [files('test_sleep.c'), [conf, sched]],
  'test_tenancy': [files('test_tenancy.c'), [conf, sched]],
}
