wrapped = [
  'fd_write_all', 'file_replace', 'file_replace_bytes', 'machine_boot_id', 'process_is_running', 'process_start_ticks',
]
wrapping = []
foreach name : wrapped
  wrapping += '-Wl,--wrap=' + name
endforeach

if get_option('tests').enabled()
  executable(
    'seeded',
    'administrator.c', 'clocks.c', 'controller.c', 'database.c', 'invariants.c', 'main.c', 'network.c', 'node.c',
    'power.c', 'supervisor.c', 'time.c', 'users.c',
    dependencies: [agent, controller, probe],
    link_args: wrapping,
  )
endif
