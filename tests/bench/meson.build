executable('decide', 'decide.c', dependencies: [conf, sched], build_by_default: false)
executable('scale', 'scale.c', dependencies: [conf, sched], build_by_default: false)
