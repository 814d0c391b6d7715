cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

suites = {
  'agent': [agent],
  'base': [base],
  'channel': [proto],
  'conf': [conf],
  'controller': [controller],
  'dates': [base],
  'explain': [conf, explain, options],
  'machine': [gpu_vendors],
  'naive': [conf, sched],
  'placement': [conf, sched, wiring_files, declare_dependency(sources: 'oracle.c')],
  'policy': [conf, sched],
  'recurrence': [controller],
  'sched': [conf, sched],
  'store': [store],
}
foreach name, needs : suites
  test(
    name,
    executable(
      'test_' + name, 'test_' + name + '.c', 'support.c',
      c_args: '-DUSUAL_CORPUS="@0@"'.format(meson.project_source_root() / '../shared/corpus'),
      dependencies: [cmocka, base] + needs,
      build_by_default: false,
    ),
    timeout: 300,
  )
endforeach
