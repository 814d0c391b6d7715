/* The grammar of --cpu-bind and --gpu-bind. */
#pragma once

#include "lib/base/text.h"

enum bind_kind {
    BIND_AUTO,
    BIND_NONE,
    /* CPUs */
    BIND_THREADS,
    BIND_CORES,
    BIND_SOCKETS,
    BIND_LDOMS,
    BIND_RANK,
    BIND_RANK_LDOM,
    BIND_LISTED_LDOMS,
    /* Either */
    BIND_LISTED,
    /* GPUs */
    BIND_CLOSEST,
    BIND_SINGLE,
    BIND_PER_TASK,
};

/* One entry of a map or a mask. */
struct bind_entry {
    struct numbers members;
    uint32_t times;
};

struct bind_method {
    enum bind_kind kind;
    bool verbose;
    uint32_t count; /* of single and per_task */
    VEC(struct bind_entry) entries;
};

void bind_method_done(struct bind_method *method);
bool cpu_bind_parse(const char *text, struct bind_method *method);
bool gpu_bind_parse(const char *text, struct bind_method *method);

/* The numbers that a map or a mask gives a task, going round the list. */
const struct numbers *bind_method_members(const struct bind_method *method, uint32_t local_rank);
/* Appends, in order, the numbers of the bits that are set in so many hexadecimal digits. */
void bind_mask_read(const char *digits, size_t count, struct numbers *members);
