wire_generated = custom_target(
  input: 'message.proto',
  output: ['message.pb-c.c', 'message.pb-c.h'],
  command: [protoc_command, meson.current_source_dir() / 'message.proto'],
)

wire = declare_dependency(
  sources: wire_generated[1],
  dependencies: statedir,
  link_with: static_library(
    'wire',
    'channel.c', 'conn_limits.c', 'fanout.c', 'job_list.c', 'socket.c',
    wire_generated,
    dependencies: statedir,
    implicit_include_directories: false,
  ),
)
