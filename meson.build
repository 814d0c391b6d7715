project(
  'berth', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DBERTH_VERSION="@0@"'.format(meson.project_version()),
  '-DSLURM_VERSION="25.05.0"', # the release whose manuals Berth follows
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat-security', '-Wvla', '-Wundef',
    '-Wno-missing-field-initializers', '-fstack-protector-strong', '-fstack-clash-protection',
  ),
  language: 'c',
)
if get_option('optimization') not in ['0', 'g', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

# Linked statically, so that a command starts with no library to load but libc.
protobuf = dependency('libprotobuf-c', static: true)

subdir('src')
subdir('bin')
subdir('tests/unit')
subdir('tests/vendors')
subdir('tests/bench')
subdir('tests/faults/seeded')
subdir('tests/fuzz')
subdir('system')
