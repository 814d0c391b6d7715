/* alloc_index: a set of allocs that can be read by node, by counter, and in the order in which they end.
 *
 * The index borrows its allocs. While one is in it, its placement, times, tenant and limit uses must not change, except
 * through alloc_index_set_end(). The fields are in this header because the searches' innermost loops read them; only
 * the functions below write them. */
#pragma once

#include "lib/sched/books/alloc.h"

/* An alloc's part of one node. */
struct node_entry {
    struct alloc *alloc;
    const struct part *part;
    /* Copies, so that a search seldom follows the pointers. The end is as alloc_end() gives it. */
    uint64_t gpus;
    int64_t start, end;
    uint64_t shared_gpus; /* of which it has a part */
    uint32_t slices;      /* the least that it has of those */
    uint32_t cpus, uid;
    uint8_t gpu_company;
    bool binds_others;
};

struct node_entries {
    struct node_entry *items;
    size_t count, capacity;
    /* For each GPU, the last end of those that have all or part of it; or 0. NULL until one of them has had a part. */
    int64_t *gpu_ends;
};

struct limit_counter {
    struct allocs holders;
    double sum;
};

/* The end of one part of an alloc. */
struct part_end {
    int64_t time;
    const struct alloc *alloc;
    uint32_t node;
    uint16_t gpus, cpus;
};

struct alloc_index {
    struct allocs all;
    struct node_entries *nodes; /* for each node */
    size_t node_count;
    VEC(struct limit_counter) counters;
    VEC(struct part_end) ends; /* earliest first */
    size_t sharers, keepers;   /* how many share their CPUs, and how many keep out other users */
    size_t by_gpu_company[GPU_COMPANY__OWN_USER + 1];
};

void alloc_index_init(struct alloc_index *index, size_t node_count);
void alloc_index_done(struct alloc_index *index);

bool alloc_index_has(const struct alloc_index *index, const struct alloc *alloc);
void alloc_index_add(struct alloc_index *index, struct alloc *alloc);
void alloc_index_remove(struct alloc_index *index, struct alloc *alloc);
void alloc_index_set_end(struct alloc_index *index, struct alloc *alloc, int64_t end);
/* The node's gpu_ends, which are worked out in `scratch` if it keeps none. Only those of `gpus` are of use. */
const int64_t *alloc_index_gpu_ends(const struct alloc_index *index, uint32_t node, uint64_t gpus,
                                    int64_t scratch[NODE_MAX_GPUS]);
/* A counter that no alloc has used is empty. */
const struct limit_counter *alloc_index_counter(const struct alloc_index *index, uint32_t counter);

/* Asserts that the entries, counters and ends agree with the allocs. */
void alloc_index_check(const struct alloc_index *index);
