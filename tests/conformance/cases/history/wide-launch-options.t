--cpu-freq, --mem-bind and --x11: what is accepted, and what a job is told. Nothing is bound or set here.

  $ freq() { srun "$@" printenv SLURM_CPU_FREQ_REQ; }
  $ for value in hi him1 2400000 perf 1000:userspace low-high:ondemand 1000-low:ondemand; do freq --cpu-freq=$value; done
  High
  Highm1
  2400000
  Performance
  1000
  Low-High:OnDemand
  1000-Low:OnDemand
  $ for value in bogus 0 powersave low-high low-high:userspace 2000-1000:performance 1000:ondemand perf:ondemand; do freq --cpu-freq=$value; done
  srun: error: unrecognized --cpu-freq argument "bogus"
  srun: error: Invalid --cpu-freq argument
  srun: error: Invalid --cpu-freq argument
  srun: error: governor of powersave is not allowed in slurm.conf
  srun: error: Invalid --cpu-freq argument
  srun: error: You must explicitly choose a governor when defining a range. Please specify only one value for the desired frequency (p1) or choose a specific governor (p3).
  srun: error: Invalid --cpu-freq argument
  srun: error: userspace governor does not support a range. Please specify only one value for the desired frequency (p1) or choose a different governor.
  srun: error: Invalid --cpu-freq argument
  srun: error: min cpu-frec (2000) must be < max cpu-freq (1000)
  srun: error: Invalid --cpu-freq argument
  srun: error: gov on cpu-frec (ondemand) illegal without max
  srun: error: Invalid --cpu-freq argument
  srun: error: governor cannot be specified twice perf{-}:ondemand in --cpu-freq
  srun: error: Invalid --cpu-freq argument
  [255]
  $ sbatch --cpu-freq=powersave --wrap true
  sbatch: error: governor of powersave is not allowed in slurm.conf
  sbatch: error: Invalid --cpu-freq argument
  [255]

A job passes it to its steps, and a step may ask for another.

  $ job=$(sbatch --parsable -o out --cpu-freq=1000-high:perf --wrap 'srun printenv SLURM_CPU_FREQ_REQ; srun --cpu-freq=med scontrol show step | grep -o "CPU_m.*UserSpace"')
  $ wait_state $job COMPLETED; cat out
  1000-High:Performance
  CPU_max_freq=Medium Governor=UserSpace
  $ scontrol show job $job | grep -B1 Governor= | sed 's/StdOut=.*/StdOut/'
     StdOut
     CPU_min_freq=1000 CPU_max_freq=High Governor=Performance
  $ wait_output 4 sh -c "sacct -nP -j $job -o State | grep -c COMPLETED"
  $ sacct -nP -j $job -o ReqCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov
  Unknown|Unknown|Unknown|Unknown
  0|0|0|0
  High|1M|High|Performance
  Medium|Unknown|Medium|UserSpace
  $ salloc -Q --cpu-freq=ondemand sh -c 'scontrol show job $SLURM_JOB_ID | grep -o " *[G]overnor=.*"'
     Governor=OnDemand

  $ for value in local v,p,map_mem:0,1*2 mask_mem:0xf,0xA0 verbose; do srun --mem-bind=$value env | grep ^SLURM_MEM_BIND | sort; done
  SLURM_MEM_BIND=quiet,local
  SLURM_MEM_BIND_LIST=
  SLURM_MEM_BIND_TYPE=local
  SLURM_MEM_BIND_VERBOSE=quiet
  SLURM_MEM_BIND=verbose,prefer,map_mem:0,1,1
  SLURM_MEM_BIND_LIST=0,1,1
  SLURM_MEM_BIND_PREFER=prefer
  SLURM_MEM_BIND_TYPE=map_mem:
  SLURM_MEM_BIND_VERBOSE=verbose
  SLURM_MEM_BIND=quiet,mask_mem:f,A0
  SLURM_MEM_BIND_LIST=f,A0
  SLURM_MEM_BIND_TYPE=mask_mem:
  SLURM_MEM_BIND_VERBOSE=quiet
  SLURM_MEM_BIND=verbose
  SLURM_MEM_BIND_LIST=
  SLURM_MEM_BIND_TYPE=
  SLURM_MEM_BIND_VERBOSE=verbose
  $ for value in bogus map_mem map_mem:x; do srun --mem-bind=$value true; done
  srun: error: unrecognized --mem-bind argument "bogus"
  srun: error: missing list for "--mem-bind=map_mem:<list>"
  srun: error: Failed to validate number: x, the offending character is x
  [255]
  $ batch_output --mem-bind=q,rank --wrap 'show_env SLURM_MEM_BIND SLURM_MEM_BIND_VERBOSE SLURM_MEM_BIND_TYPE; srun show_env SLURM_MEM_BIND SLURM_MEM_BIND_TYPE'
  SLURM_MEM_BIND=rank SLURM_MEM_BIND_VERBOSE=quiet SLURM_MEM_BIND_TYPE:unset
  SLURM_MEM_BIND=quiet,rank SLURM_MEM_BIND_TYPE=rank
  $ salloc -Q --mem-bind=v,p,map_mem:0,1*2 show_env SLURM_MEM_BIND SLURM_MEM_BIND_VERBOSE
  SLURM_MEM_BIND=verbose,prefer,map_mem:0,1,1 SLURM_MEM_BIND_VERBOSE=verbose

  $ env -u DISPLAY srun --x11 true
  srun: error: No DISPLAY variable set, cannot setup x11 forwarding.
  [255]
  $ DISPLAY=nonsense salloc --x11 true
  salloc: error: Error parsing DISPLAY environment variable. Cannot use X11 forwarding.
  [255]
  $ DISPLAY=:4321 srun --x11 true
  srun: error: Cannot stat() local X11 socket `/tmp/.X11-unix/X4321`
  [255]
  $ DISPLAY=localhost:5 XAUTHORITY=$PWD/none srun --x11=first true
  srun: error: x11_get_xauth: Could not retrieve magic cookie. Cannot use X11 forwarding.
  [255]
  $ sbatch --x11 --wrap true 2>&1 | head -1
  sbatch: unrecognized option '--x11'
