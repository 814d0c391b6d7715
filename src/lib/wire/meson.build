wire_sources = []
wire_headers = []
foreach name : ['common', 'hooks', 'machines', 'message', 'node', 'probe', 'requests', 'tasks']
  generated = custom_target(
    name + '.pb-c',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc_command, meson.current_source_dir() / name + '.proto'],
  )
  wire_sources += generated[0]
  wire_headers += generated[1]
endforeach

wire = declare_dependency(
  sources: wire_headers,
  dependencies: statedir,
  link_with: static_library(
    'wire',
    'channel.c', 'conn_limits.c', 'fanout.c', 'features.c', 'job_list.c', 'socket.c',
    'splice.c',
    wire_sources, wire_headers,
    dependencies: statedir,
    implicit_include_directories: false,
  ),
)
