/* appetite: the CPUs and memory that a GPU needs beside it to be of use to the jobs that come. */
#pragma once

/* Zeroed means that nothing is known. */
struct gpu_appetite {
    double cpus, mem_mb;
};
