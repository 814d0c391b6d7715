suites += {
  'test_base': [files('test_base.c'), [base]],
  'test_cron': [files('test_cron.c'), [base]],
  'test_dates': [files('test_dates.c'), [base]],
  'test_numa': [files('test_numa.c'), [base]],
  'test_old_libc': [files('test_old_libc.c'), []],
  'test_pidfd': [files('test_pidfd.c'), []],
}
