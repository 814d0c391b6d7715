programs += {'berth-probe': [files('main.c'), [hw]]}
