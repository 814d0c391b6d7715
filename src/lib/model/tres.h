/* Amounts of resources, by Slurm's names for them: "cpu", "mem", "node", "billing", "gres/gpu:a100", "license/x". */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
#include "lib/model/policy.pb-c.h"

struct tres_list {
    struct tres *items;
    size_t count, capacity;
};

void tres_list_done(struct tres_list *list);

/* Whether it is "gres/gpu", with a type or without. */
bool tres_counts_gpus(const char *name);
/* 0 if it is not there. */
double tres_get(const struct tres_list *list, const char *name);
/* Adding 0 makes no entry. */
void tres_add(struct tres_list *list, const char *name, double count);
/* Makes an entry, even of 0, unless there is one. */
void tres_offer(struct tres_list *list, const char *name, double count);
/* Counts it under "KIND/NAME", and also under "KIND/NAME:TYPE" if it has a type. */
void tres_add_named(struct tres_list *list, const char *kind, const char *name, const char *type, double count);
void tres_add_node(struct tres_list *list, const struct cluster *cluster, const struct node *node);
void tres_add_node_alloc(struct tres_list *list, const NodeAlloc *node_alloc);
void tres_add_licenses(struct tres_list *list, const char *licenses);
/* All that a job that has started was given. */
void tres_of_job(struct tres_list *list, const Job *job, const JobSpec *spec);

enum tres_grammar {
    TRES_COUNTS,  /* "cpu=4,mem=2G"; -1 is kept as it is */
    TRES_WEIGHTS, /* "CPU=1.5,Mem=0.25G", where a unit says what the weight is for */
};

bool tres_parse(const char *text, enum tres_grammar grammar, struct tres_list *list, struct error *err);
/* "4", or "2G" for memory. */
void tres_format_count(struct buf *out, const char *name, double count);
/* "cpu=4,gres/gpu=2,mem=2G" */
void tres_format(struct buf *out, struct tres_list *list);

/* Appends ",NAME=COUNT" for each generic resource that AccountingStorageTRES names and the list has, but gres/gpu. */
void tres_format_tracked(struct buf *out, const struct tres_list *list, const char *tracked);

/* What the partition charges for these: by its TRESBillingWeights, or else the CPUs. */
double tres_bill(const struct tres_list *list, const struct cluster *cluster, const struct partition *partition);

/* 0 if it is not there. */
double spent_get(Spent *const *list, size_t count, const char *what);
/* To a list in the arena. */
void spent_add(struct arena *arena, Spent ***list, size_t *count, const char *what, double seconds);
