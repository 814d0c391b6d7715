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
    GRES_ENFORCE_BIND = 1 << 4,
    SPREAD_JOB = 1 << 8,
    USE_MIN_NODES = 1 << 9,
    GRES_DISABLE_BIND = 1 << 19,
    /* These have no names there, and can only be read. */
    GIVES_TASKS = 1 << 14,
    GIVES_CPUS = 1 << 15,
    TAKES_DEFAULT_ACCOUNT = 1 << 25,
    TAKES_DEFAULT_PARTITION = 1 << 26,
    TAKES_DEFAULT_QOS = 1 << 27,
    TAKES_DEFAULT_WCKEY = 1 << 28,
};

lua_Integer flag_bits(const JobSpec *spec);
/* Slurm's min_cpus: what its tasks or its GPUs ask for. */
lua_Integer cpus_of_tasks(const JobSpec *spec);
