if not libpmix.found()
  subdir_done()
endif

programs += {
  'berth-pmix': [
    files('admission.c', 'greeting.c', 'main.c', 'proxy.c', 'server.c', 'to_supervisor.c'),
    [node, wire, declare_dependency(compile_args: pmix_args, dependencies: libpmix), dependency('threads')],
  ],
}
