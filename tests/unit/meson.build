cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# The folders mirror those of src/. Each adds its suites: a name maps to the sources and the dependencies.
suites = {}
subdir('daemon/agent')
subdir('daemon/broker')
subdir('daemon/controller')
subdir('daemon/supervisor')
subdir('lib/base')
subdir('lib/conf')
subdir('lib/explain')
subdir('lib/format')
subdir('lib/gpu')
subdir('lib/hwfiles')
subdir('lib/model')
subdir('lib/net')
subdir('lib/node')
subdir('lib/sched')
subdir('lib/store')
subdir('lib/wire')

foreach name, parts : suites
  test(
    name,
    executable(
      name, parts[0], 'support.c',
      c_args: '-DDEFAULT_CORPUS="@0@"'.format(meson.project_source_root() / '../shared/corpus'),
      dependencies: [cmocka, base] + parts[1],
      build_by_default: false,
    ),
    timeout: 300,
  )
endforeach
