executable('decide', 'decide.c', dependencies: [conf, sched], build_by_default: false)
