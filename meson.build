project(
  'berth', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.56',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DBERTH_VERSION="@0@"'.format(meson.project_version()),
  '-DSLURM_VERSION="26.05.3"', # the release whose manuals Berth follows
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

if not cc.has_function('closefrom') # glibc before 2.34
  add_project_arguments('-include', meson.current_source_dir() / 'src/lib/base/old_libc.h', language: 'c')
endif

# Linked statically where the system has such a library, so that a command starts with none to load but libc.
protobuf = dependency('libprotobuf-c', static: cc.find_library('protobuf-c', static: true, required: false).found())
jansson = dependency('jansson', static: cc.find_library('jansson', static: true, required: false).found())

# Meson remembers that a header was missing, also after it has been installed, unless the question differs.
afresh = '-DASKED_AT=' + run_command('date', '+%s', check: true).stdout().strip()

# The optional parts. Each has an option of its name.
libpam = cc.find_library('pam', has_headers: 'security/pam_ext.h', header_args: afresh, required: get_option('pam'))
libpmix = dependency('pmix', version: '>= 3.2', include_type: 'system', required: get_option('pmix'))
pmix_args = []
if libpmix.found() and not cc.has_header('pmix.h', dependencies: libpmix) # Debian 11's pmix.pc has the wrong folders
  pmix_dir = libpmix.get_variable(pkgconfig: 'libdir') / 'pmix2'
  pmix_args = ['-isystem' + pmix_dir / 'include']
  libpmix = cc.find_library(
    'pmix', dirs: pmix_dir / 'lib', has_headers: 'pmix.h', header_args: pmix_args, required: get_option('pmix'),
  )
endif
libpq = dependency('libpq', version: '>= 13', required: get_option('postgresql'))
libcsv = cc.find_library('csv', has_headers: 'csv.h', header_args: afresh, required: get_option('sim'))
libmicrohttpd = dependency('libmicrohttpd', version: '>= 0.9.71', required: get_option('web'))

left_out = []
foreach name, part : {
  'pam': [libpam, 'pam_berth.so', 'PAM (libpam0g-dev or pam-devel)'],
  'pmix': [libpmix, 'srun --mpi=pmix', 'OpenPMIx 3.2 or later (libpmix-dev or pmix-devel)'],
  'postgresql': [libpq, 'StateStore', 'libpq 13 or later (libpq-dev or libpq-devel)'],
  'sim': [libcsv, 'berth sim', 'libcsv (libcsv-dev or libcsv-devel)'],
  'web': [libmicrohttpd, 'berth web', 'libmicrohttpd 0.9.71 or later (libmicrohttpd-dev or libmicrohttpd-devel)'],
}
  if not part[0].found()
    lack = get_option(name).disabled() ? '-D@0@=enabled, and @1@'.format(name, part[2]) : part[2]
    summary(name, '@0@ needs @1@'.format(part[1], lack), section: 'Left out')
    left_out += '@0@: @1@ needs @2@'.format(name, part[1], lack)
  endif
endforeach
# For scripts/build and the tests.
configure_file(output: 'left-out', command: ['printf', left_out == [] ? '' : '%s\n', left_out], capture: true)

subdir('src')
subdir('bin')
subdir('tests/unit')
subdir('tests/vendors')
subdir('tests/bench')
subdir('tests/faults/seeded')
subdir('tests/fuzz')
subdir('system')
