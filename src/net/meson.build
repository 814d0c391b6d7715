libuv = dependency('libuv')

net = declare_dependency(
  dependencies: [proto, libuv],
  link_with: static_library('net', 'link.c', dependencies: [proto, libuv], implicit_include_directories: false),
)
