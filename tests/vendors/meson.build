if not cmocka.found()
  subdir_done()
endif

foreach name, source : {'cuda': 'cuda.c', 'nvidia-ml': 'nvml.c', 'rocm_smi64': 'rsmi.c'}
  shared_library(
    name, source, 'accounts.c', 'facts.c',
    soversion: 1,
    dependencies: cc.find_library('dl', required: false),
    include_directories: include_directories('../../src'),
    implicit_include_directories: false,
  )
endforeach

executable('gpu-alloc', 'gpu_alloc.c', 'accounts.c', 'cuda.c', 'facts.c')
shared_library('dmem', 'dmem.c', 'accounts.c', 'facts.c')
shared_library('amd_smi', 'amdsmi.c', 'facts.c')
shared_library('amdgpu', 'amdgpu.c', 'facts.c')

shared_library('node_faults', 'node_faults.c', dependencies: meson.get_compiler('c').find_library('dl'))
