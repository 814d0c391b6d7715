/* Each rank says how large the world is, the sum of all ranks, and how many share its machine. With an argument,
 * rank 1 first does that: "abort", or "crash". */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, size, sum, neighbours;
    char host[64];
    MPI_Comm machine;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1 && rank == 1 && strcmp(argv[1], "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (argc > 1 && rank == 1)
        _exit(9);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);
    gethostname(host, sizeof(host));
    printf("%d of %d sum %d on %s with %d\n", rank, size, sum, host, neighbours);
    return MPI_Finalize();
}
