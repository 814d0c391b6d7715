fuzzers = {
  'config': [[], [conf, sched]],
  'formats': [[], [format]],
  'hardware': [[], [conf, hwfiles]],
  'hostlist': [[], [base]],
  'messages': [['invent.c'], [controller, format]],
  'options': [[], [options]],
  'pmi': [[], [supervisor]],
  'trace': [[], [traces]],
}
has_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')

foreach name, parts : get_option('tests').enabled() ? fuzzers : {}
  executable(
    name, name + '.c', 'fuzz.c', parts[0], has_libfuzzer ? [] : 'replay.c',
    dependencies: parts[1],
    link_args: [has_libfuzzer ? '-fsanitize=fuzzer' : [], name == 'config' ? '-Wl,--wrap=nearest_offer' : []],
  )
endforeach
