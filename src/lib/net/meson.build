libuv = dependency('libuv')

net = declare_dependency(
  dependencies: [hooks, libuv],
  link_with: static_library(
    'net',
    'daemon.c', 'helpers.c', 'link.c',
    dependencies: [hooks, libuv],
    implicit_include_directories: false,
  ),
)

openssl = dependency('openssl', version: '>= 3.0')

tls = declare_dependency(
  dependencies: [wire, openssl],
  link_with: static_library(
    'tls',
    'keys.c', 'tcp.c', 'tls.c',
    dependencies: [wire, openssl],
    implicit_include_directories: false,
  ),
)
