# The supervisor tells tasks what berth-pmix speaks, before that has started.
openpmix_version = '0'
if libpmix.found()
  openpmix_version = cc.get_define(
    'PMIX_NUMERIC_VERSION', prefix: '#include <pmix_version.h>', args: pmix_args, dependencies: libpmix,
  )
endif

supervisor = declare_dependency(
  dependencies: [cgroup, emulated_loads, launch, node, wire, dependency('threads')],
  link_with: static_library(
    'supervisor',
    'callers.c', 'supervisor.c', 'trial.c',
    'confine/confine.c', 'confine/memory_pool.c', 'confine/unoffered.c',
    'confine/gpu_memory.c', 'confine/imex.c', 'confine/mig_slices.c',
    'core/journal.c', 'core/phase.c', 'core/recent_users.c', 'core/run.c', 'core/user.c',
    'core/user_search.c', 'core/user_sources.c',
    'extern/adopt.c', 'extern/port.c', 'extern/sbcast.c',
    'job/job.c', 'job/owner.c', 'job/reports.c', 'job/script.c', 'job/site_hook.c', 'job/time_limit.c',
    'job/job_namespace.c', 'confine/private_mounts.c', 'spawn/plugins/mount_namespace.c',
    'job/process_list.c', 'job/mps.c', 'job/mps_keeper.c',
    'monitor/gpu_claims.c', 'monitor/memory_watch.c', 'monitor/sampler.c', 'monitor/sstat.c',
    'procs/forwarders.c', 'procs/kill_timer.c', 'procs/proc_group.c', 'procs/proc_tree.c', 'procs/suspension.c',
    'procs/census.c', 'procs/mount_servers.c', 'procs/termination.c', 'procs/unkillable.c',
    'spawn/container/apptainer.c', 'spawn/container/call.c', 'spawn/container/devices.c', 'spawn/container/ending.c',
    'spawn/container/enroot.c', 'spawn/container/enroot_import.c', 'spawn/container/namespaces.c',
    'spawn/container/one_id.c', 'spawn/container/plugin.c', 'spawn/container/podman.c', 'spawn/container/runtime.c',
    'spawn/container/setup.c', 'spawn/container/state.c', 'spawn/container/variables.c',
    'spawn/container_ends.c', 'spawn/job_spawn.c', 'spawn/stream_files.c',
    'spawn/plugins/directories.c', 'spawn/plugins/environment.c',
    'spawn/plugins/isolation.c', 'spawn/plugins/resources.c', 'spawn/plugins/task_hooks.c',
    'spawn/plugins/mps_client.c', 'spawn/plugins/mps_control.c',
    'steps/step.c', 'steps/steps.c', 'steps/streams.c', 'steps/task.c', 'steps/world.c', 'steps/keeper.c',
    'steps/mpi/mpi.c', 'steps/mpi/pmi.c', 'steps/mpi/pmi1.c', 'steps/mpi/pmi2.c', 'steps/mpi/pmi2_frames.c',
    'steps/mpi/pmi_state.c', 'steps/mpi/pmix_launch.c',
    'confine/cpu_clocks.c', 'extern/x11.c', 'extern/x11_authority.c', 'extern/x11_display.c',
    'spawn/plugins/memory_policy.c', 'spawn/plugins/site_limits.c',
    'job/pam_session.c', 'confine/gpu_limits.c', 'monitor/loads.c',
    'spawn/container/podman_mounts.c',
    c_args: '-DOPENPMIX_VERSION=' + openpmix_version,
    dependencies: [cgroup, emulated_loads, launch, node, wire],
    implicit_include_directories: false,
  ),
)

programs += {'berth-supervisor': [files('main.c'), [supervisor]]}
