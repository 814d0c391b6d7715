libuv = dependency('libuv')

net = declare_dependency(
  dependencies: [proto, libuv],
  link_with: static_library(
    'net',
    'daemon.c', 'helpers.c', 'link.c',
    dependencies: [proto, libuv],
    implicit_include_directories: false,
  ),
)
