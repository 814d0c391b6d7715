include = include_directories('.')

protoc = find_program('protoc-c')
protoc_command = [
  protoc, '--proto_path', meson.current_source_dir(), '--c_out', meson.current_build_dir(),
]

subdir('base')
subdir('model')
subdir('policy')
subdir('conf')
subdir('options')
subdir('format')
subdir('sched')
subdir('proto')
subdir('client')
subdir('explain')
subdir('net')
subdir('store')
subdir('hw')

# Each name maps to the program's sources and dependencies.
programs = {}
subdir('hooks')
subdir('controller')
subdir('relay')
subdir('agent')
subdir('supervisor')
subdir('mpi')
subdir('probe')
subdir('cli')
subdir('doctor')
subdir('sim')
subdir('web')
