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
  'machine': [hw],
  'sched': [conf, sched],
  'store': [store],
}
foreach name, needs : suites
  test(
    name,
    executable(
      'test_' + name, 'test_' + name + '.c', 'support.c',
      dependencies: [cmocka, base] + needs,
      build_by_default: false,
    ),
    timeout: 300,
  )
endforeach
