/* encodings: the numbers by which Slurm's Lua scripts know a job, such as NO_VAL for "not given". */
#pragma once

#include <lua.h>

#include "lib/model/job.h"

#define NO_VAL 0xfffffffeU
#define NO_VAL16 0xfffeU
#define NO_VAL64 18446744073709551614.0
/* Added to an amount of memory that is for each CPU. */
#define MEM_PER_CPU 9223372036854775808.0
/* Added to a nice value or a site factor. */
#define NICE_OFFSET 0x80000000U

/* The bits of a job's `bitflags`. Scripts know them by name. */
enum {
    KILL_INV_DEP = 1,
    NO_KILL_INV_DEP = 2,
    GRES_ENFORCE_BIND = 4,
    GRES_DISABLE_BIND = 8,
    SPREAD_JOB = 16,
    USE_MIN_NODES = 32,
};

lua_Integer flag_bits(const JobSpec *spec);
/* Slurm's min_cpus, where only the tasks ask for CPUs. */
lua_Integer cpus_of_tasks(const JobSpec *spec);
