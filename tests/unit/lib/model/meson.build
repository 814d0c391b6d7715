suites += {
  'test_job_fields': [files('test_job_fields.c'), [model]],
  'test_states': [files('test_states.c'), [model]],
}
