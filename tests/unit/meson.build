cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# The folders mirror those of src/.
suites = {
  'daemon/agent/test_agent.c': [agent],
  'daemon/controller/test_controller.c': [controller],
  'daemon/controller/test_recurrence.c': [controller],
  'lib/base/test_base.c': [base],
  'lib/base/test_dates.c': [base],
  'lib/conf/test_conf.c': [conf],
  'lib/explain/test_explain.c': [conf, explain, options],
  'lib/gpu/test_machine.c': [gpu],
  'lib/sched/test_naive.c': [conf, sched],
  'lib/sched/test_placement.c': [conf, sched, hwfiles, declare_dependency(sources: 'lib/sched/oracle.c')],
  'lib/sched/test_policy.c': [conf, sched],
  'lib/sched/test_sched.c': [conf, sched],
  'lib/store/test_store.c': [store],
  'lib/wire/test_channel.c': [wire],
}
foreach source, needs : suites
  name = import('fs').stem(source)
  test(
    name,
    executable(
      name, source, 'support.c',
      c_args: '-DDEFAULT_CORPUS="@0@"'.format(meson.project_source_root() / '../shared/corpus'),
      dependencies: [cmocka, base] + needs,
      build_by_default: false,
    ),
    timeout: 300,
  )
endforeach
