include = include_directories('.')

protoc = find_program('protoc-c')
protoc_command = [
  protoc, '--proto_path', meson.current_source_dir(), '--c_out', meson.current_build_dir(),
]

subdir('lib/base')
subdir('lib/model')
subdir('lib/launch')
subdir('lib/statedir')
subdir('lib/policy')
subdir('lib/conf')
subdir('lib/options')
subdir('lib/format')
subdir('lib/sched')
subdir('lib/steps')
subdir('lib/wire')
subdir('lib/hooks')
subdir('lib/node')
subdir('lib/privsep')
subdir('lib/client')
subdir('lib/explain')
subdir('lib/net')
subdir('lib/store')
subdir('lib/accounting')
subdir('lib/gpu')
subdir('lib/cgroup')
subdir('lib/hwfiles')

# Each name maps to the program's sources and dependencies.
programs = {}
subdir('daemon/hooks')
subdir('daemon/broker')
subdir('daemon/controller')
subdir('daemon/relay')
subdir('daemon/agent')
subdir('daemon/supervisor')
subdir('daemon/pmix')
subdir('daemon/session')
subdir('daemon/probe')
subdir('cmd')
