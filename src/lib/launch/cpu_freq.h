/* The grammar of --cpu-freq: a frequency, a governor, or LEAST-MOST:GOVERNOR. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/launch_rules.h"

/* A frequency is a number of kilohertz or one of these; 0 is none. */
enum {
    CPU_FREQ_MOST_KHZ = 2000000000,
    CPU_FREQ_LOW,
    CPU_FREQ_MEDIUM,
    CPU_FREQ_HIGH_BUT_ONE,
    CPU_FREQ_HIGH,
};

/* A single frequency is `most` alone, with the governor UserSpace. */
struct cpu_freq {
    uint32_t least, most;
    enum cpu_governor governor;
};

/* A range that names no governor gets `by_default`. The error is in Slurm's words, and may be empty. */
bool cpu_freq_parse(const char *text, enum cpu_governor by_default, struct cpu_freq *freq, struct error *err);
/* The same, and its governor must be among the bits of `allowed`. */
bool cpu_freq_parse_allowed(const char *text, enum cpu_governor by_default, uint32_t allowed, struct cpu_freq *freq,
                            struct error *err);
/* As SLURM_CPU_FREQ_REQ has it, which needs no default to be read again. */
void cpu_freq_format(struct buf *out, const struct cpu_freq *freq);
/* One frequency; nothing for 0. */
void cpu_freq_format_level(struct buf *out, uint32_t level);
/* As scontrol shows it: "CPU_max_freq=High Governor=UserSpace". Nothing for "". */
void cpu_freq_describe(struct buf *out, const char *text);
