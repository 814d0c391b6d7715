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

openssl = dependency('openssl', version: '>= 3.0')

tls = declare_dependency(
  dependencies: [proto, openssl],
  link_with: static_library(
    'tls',
    'keys.c', 'tcp.c', 'tls.c',
    dependencies: [proto, openssl],
    implicit_include_directories: false,
  ),
)
