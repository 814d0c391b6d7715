proto_generated = custom_target(
  input: 'message.proto',
  output: ['message.pb-c.c', 'message.pb-c.h'],
  command: [protoc_command, meson.current_source_dir() / 'message.proto'],
)

proto = declare_dependency(
  sources: proto_generated[1],
  dependencies: model,
  link_with: static_library(
    'proto',
    'allowance.c', 'channel.c', 'fan.c', 'hooks.c', 'job_list.c', 'membership.c', 'socket.c', proto_generated,
    dependencies: model,
    implicit_include_directories: false,
  ),
)
