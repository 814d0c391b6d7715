/* Tables of config keys. One row says how a key is read, where it goes and how it is shown. */
#pragma once

#include "lib/conf/problems.h"

enum key_type {
    KEY_TEXT,      /* const char * */
    KEY_CHOICE,    /* const char *, set to one of `note`'s comma-separated words */
    KEY_ENUM,      /* an enum, named by one of `words` */
    KEY_FLAGS,     /* uint32_t, the flags of a list of `words`; other words are for the caller to complain of */
    KEY_LINKS,     /* const char *, a value of --gpu-links or "" */
    KEY_FREQ,      /* the same, of --gpu-freq */
    KEY_PERCENT,   /* double */
    KEY_SHARE,     /* uint32_t; "auto" is SHARE_OF_CORES */
    KEY_NUMBER,    /* uint32_t; may be UNLIMITED */
    KEY_SECONDS,   /* the same, shown with its unit */
    KEY_MEGABYTES, /* uint64_t; UNLIMITED is 0 */
    KEY_TIME,      /* uint32_t minutes */
    KEY_AGE,       /* struct age */
    KEY_YES_NO,    /* bool */
    KEY_NOTED,     /* read from the origins by other code, or only about Slurm's own plumbing */
    KEY_SECRET,    /* plumbing that is never shown */
    KEY_OBSOLETE,
    KEY_UNUSED,     /* could change who runs what, but Berth does not act on it; `note` says what happens instead */
    KEY_UNENFORCED, /* the same, for one that isolates users or limits access: a real cluster refuses it */
    KEY_ALIAS,      /* another name for the key in `note` */
};

struct key {
    const char *name;
    enum key_type type;
    size_t offset;
    /* The default. For KEY_UNUSED and KEY_UNENFORCED, the comma-separated values that ask for what Berth does anyway.
     */
    const char *usual;
    const char *note;
    const char *differs; /* how, from Slurm's. A KEY_NOTED that has none has no effect */
    const struct keywords *words;
};

struct key_table {
    const char *where; /* "on a NodeName line" */
    const struct key *rows;
    size_t count;
};

extern const struct key_table site_keys, node_keys, set_keys, partition_keys, gres_keys, cgroup_keys, switch_keys,
    block_keys, slurmdbd_keys;

/* `differs` of a key that is Berth's own, and of a KEY_NOTED that is acted on as Slurm's manual says. */
#define OWN_KEY "Berth's own"
#define AS_IN_SLURM ""

/* Follows an alias. NULL if there is no such key. */
const struct key *key_find(const struct key_table *table, const char *name);

/* What keys are being set on. `origins` may be NULL. */
struct key_target {
    const struct key_table *table;
    void *record;
    const struct origin **origins;
    struct arena *arena;
    struct problems *problems;
};

void keys_set_defaults(const struct key_target *target);
/* The entry's text must outlive the record. */
void keys_set(const struct key_target *target, const struct origin *entry);

/* The value as scontrol shows it. Adds nothing for a key that has no value. */
void key_format(struct buf *out, const struct key *key, const void *record, const struct origin *origins);
/* Every key, for scripts/make-reference. */
void keys_format_table(struct buf *out);
