/* key_table: one row for each config key, which says how the key is read, where its value goes and how it is shown.
 *
 * The same rows give the defaults, `scontrol show config`, the hints for a misspelt key and the reference pages. So a
 * new key needs only a row, and a field for its value. */
#pragma once

#include "lib/model/cluster.h"

enum key_type {
    KEY_TEXT,           /* const char * */
    KEY_CHOICE,         /* const char *, set to one of `note`'s comma-separated words */
    KEY_ENUM,           /* an enum, named by one of `words` */
    KEY_FLAGS,          /* uint32_t, the flags of a list of `words`; other words are for the caller to complain of */
    KEY_LINKS,          /* const char *, a value of --gpu-links or "" */
    KEY_FREQ,           /* the same, of --gpu-freq */
    KEY_XIDS,           /* the same, of GpuXids */
    KEY_PERCENT,        /* double */
    KEY_NUMBER_OR_AUTO, /* uint32_t; "auto" is SHARE_OF_CORES */
    KEY_NUMBER,         /* uint32_t; may be UNLIMITED */
    KEY_SECONDS,        /* the same, shown with its unit */
    KEY_MEGABYTES,      /* uint64_t; UNLIMITED is 0 */
    KEY_TIME,           /* uint32_t minutes */
    KEY_AGE,            /* struct age */
    KEY_YES_NO,         /* bool */
    KEY_NOTED,          /* read from the origins by other code, or only about Slurm's own plumbing */
    KEY_SECRET,         /* plumbing that is never shown */
    KEY_OBSOLETE,
    KEY_UNUSED,     /* could change who runs what, but Berth does not act on it; `note` says what happens instead */
    KEY_UNENFORCED, /* the same, for one that isolates users or limits access: a real cluster refuses it */
    KEY_ALIAS,      /* another name for the key in `note` */
};

struct key {
    const char *name;
    enum key_type type;
    size_t offset;
    /* It is parsed like any value. For KEY_UNUSED and KEY_UNENFORCED, this is instead a list of the values that ask
     * for what Berth does anyway. */
    const char *default_text;
    const char *note;
    const char *differs; /* how, from Slurm's. A KEY_NOTED that has none has no effect */
    const struct keywords *words;
};

struct key_table {
    const char *where; /* "on a NodeName line" */
    const struct key *rows;
    size_t count;
};

/* `differs` of a key that is Berth's own, and of a KEY_NOTED that is acted on as Slurm's manual says. */
#define OWN_KEY "Berth's own"
#define AS_IN_SLURM ""

// clang-format off
/* The default comes after the member, and then any other fields by name. */
#define KEY_ROW(record, key, kind, member, ...) \
    {.name = (key), .type = (kind), .offset = offsetof(record, member), .default_text = __VA_ARGS__}
#define ALIAS(key, of) {.name = (key), .type = KEY_ALIAS, .note = (of)}
#define READ_ELSEWHERE(key, how) {.name = (key), .type = KEY_NOTED, .differs = (how)}
#define PLUMBING(key) {.name = (key), .type = KEY_NOTED}
/* Accepted like plumbing, though a user or an administrator could miss it. */
#define NO_EFFECT(key, instead) {.name = (key), .type = KEY_NOTED, .note = (instead)}
#define OBSOLETE(key) {.name = (key), .type = KEY_OBSOLETE}
#define NOT_DONE(key, harmless, instead) \
    {.name = (key), .type = KEY_UNUSED, .default_text = (harmless), .note = (instead)}
#define REFUSED(key, harmless, instead) \
    {.name = (key), .type = KEY_UNENFORCED, .default_text = (harmless), .note = (instead)}
// clang-format on
