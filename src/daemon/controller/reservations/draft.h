/* A reservation that is being made or changed. Nothing else changes until it has passed every check. */
#pragma once

#include "daemon/controller/core/context.h"

struct draft {
    struct controller *controller;
    const Reservation *old; /* or NULL */
    Reservation *next;      /* on the heap */
    struct arena arena;
    struct error *err;

    /* What it is to have. If none is set, it keeps what it has. */
    struct words nodes;
    bool names_nodes, all_nodes;
    bool counts_per_node; /* TRESPerNode */
    bool gives_start, gives_end;
    uint32_t node_count, core_count, cpu_count;
    const char *gpus; /* as for --gpus; or NULL */
    uint32_t minutes; /* 0 unless Duration= was given */
};

void draft_done(struct draft *draft);

static inline bool draft_has_count(const struct draft *draft)
{
    return draft->node_count || draft->core_count || draft->cpu_count || draft->gpus;
}
