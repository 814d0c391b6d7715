/* The doctor: checks a config against itself and against the hardware, and works out the corrected lines. */
#pragma once

#include "cmd/doctor/texts.h"
#include "lib/conf/conf.h"
#include "lib/model/topology.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

struct finding {
    const char *id; /* the names are in docs/doctor.md */
    enum severity severity;
    struct where at;
    const char *message;
    VEC(struct edit) edits;
};

struct findings {
    struct arena arena;
    VEC(struct finding *) list;
    struct map seen;
};

/* Where each node's hardware is known from. */
struct machines {
    const char *file;           /* given by the user; or NULL */
    const char *node;           /* likewise */
    bool here;                  /* this machine is the subject, whatever its name */
    const struct node *subject; /* of the file, in the latest round */
    struct map read;            /* heap records, by path */
};

struct exam {
    struct arena arena;
    const char *path, *dir; /* of slurm.conf */
    bool confined;          /* an Include outside the directory is looked for inside it */
    const Network *network; /* with the nodes that have joined the running cluster; or NULL */
    struct machines machines;
    struct texts texts;
    /* Of the latest round. */
    struct cluster *cluster;
    struct problems problems;
    struct findings findings;
};

/* ---- exam.c ---- */

void exam_done(struct exam *exam);
/* Reads the texts as they now are. */
void exam_load(struct exam *exam);
/* Loads them, and replaces the findings. */
void exam_run(struct exam *exam);
/* Applies fixes to the texts, and runs again, until none is left. */
void exam_fix(struct exam *exam);
/* Whether the node is sound enough to be judged, and is one that was asked about. */
bool exam_covers(const struct exam *exam, const struct node *node);
bool on_same_line(struct where a, struct where b);

/* ---- machines.c ---- */

void machines_done(struct machines *machines);
/* NULL if nothing is known. A file that cannot be read gets a finding. */
const Hardware *machines_find(struct exam *exam, const struct cluster *cluster, const struct node *node);
/* Of a file, or of this machine for NULL. Owned by `machines`. */
const Hardware *machines_read(struct machines *machines, const char *path, unsigned *line, struct error *err);
/* Reports a --hardware or a --node that cannot be used. */
void machines_check(struct exam *exam);
uint64_t node_gpus_declared(const struct node *node);

/* ---- findings.c ---- */

void findings_done(struct findings *findings);
/* NULL if there is one of that id at that line already. */
struct finding *finding_add(struct exam *exam, const char *id, enum severity severity, struct where at,
                            const char *format, ...) PRINTF(5, 6);
void findings_sort(struct findings *findings);
void findings_format(struct buf *out, const struct findings *findings, bool colour);
void findings_format_json(struct buf *out, const struct findings *findings);

/* ---- edits.c: each does nothing for a NULL finding ---- */

/* Sets "Key=value ..." on the line, and its continuations. A key may be "Cores,CPUs", to replace either with the first,
 * and an empty value removes the key. */
void fix_set(struct exam *exam, struct finding *finding, struct where at, const char *settings);
void fix_rename(struct exam *exam, struct finding *finding, struct where at, const char *key, const char *better);
void fix_replace(struct exam *exam, struct finding *finding, struct where at, const char *lines);
/* At the end of a file beside slurm.conf. */
void fix_append(struct exam *exam, struct finding *finding, const char *name, const char *lines);
/* Changes a key that stands on its own, or adds it above the nodes. */
void fix_site_key(struct exam *exam, struct finding *finding, const char *key, const char *value);
/* Whether the line spells a key that way. */
bool line_has_key(struct exam *exam, struct where at, const char *key);

/* ---- gpu_lines.c ---- */

/* A GPU's right value of a key: NULL if it is not known, and "" for none. */
typedef const char *gpu_value(struct exam *exam, const struct node *node, uint32_t gpu);

/* Sets the key for all GPUs of a line, splitting it where they differ. With no `key`, it only drops the devices that no
 * node offers. With no `line`, it adds lines for the node's GPUs that have none. */
void fix_gpu_line(struct exam *exam, struct finding *finding, const struct node *node, const struct origin *line,
                  const char *key, gpu_value *value);
/* All that is known of the GPUs that have no line. */
void format_gpu_lines(struct buf *out, struct exam *exam, const struct node *node);
/* Cores=, rounded up to whole sockets as Slurm demands; and Links=. */
gpu_value gpu_near_sockets, gpu_true_links;

/* ---- The rules ---- */

/* Gives a fix to what the loader found in a line about GPUs. */
void gpu_problem_fix(struct exam *exam, struct finding *finding, const struct problem *problem);
void check_gpu_wiring(struct exam *exam, const struct node *node);
/* Rewrites its Gres= with those types, and with that many GPUs unless `total` is 0. */
void fix_node_gres(struct exam *exam, struct finding *finding, const struct node *node, gpu_value *type,
                   uint64_t total);
void check_gpu_counts(struct exam *exam, const struct node *node);
void check_site(struct exam *exam);
void check_folding(struct exam *exam);

/* ---- detect.c ---- */

/* False if the hardware cannot be read. */
bool detect_format(struct buf *out, const char *file, const char *node, struct error *err);

/* ---- joined.c ---- */

/* NULL unless a cluster is running on that slurm.conf. */
const Network *joined_find(struct arena *arena, const char *path);
