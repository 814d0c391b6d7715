--hint takes a list, and --mpi=openmpi means none.

  $ for hints in nomultithread,compute_bound memory_bound,multithread; do
  >   srun -Q -n1 -c2 --hint=$hints show_env SLURM_THREADS_PER_CORE SLURM_CPUS_ON_NODE; done
  SLURM_THREADS_PER_CORE=1 SLURM_CPUS_ON_NODE=4
  SLURM_THREADS_PER_CORE:unset SLURM_CPUS_ON_NODE=2
  $ srun -Q --mpi=openmpi show_env SLURM_MPI_TYPE PMI_RANK
  SLURM_MPI_TYPE:unset PMI_RANK:unset
