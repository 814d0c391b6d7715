/* keys: sets the fields of a record from Key=value entries, by a key table, and shows them again.
 *
 * A key that is unknown, obsolete or not acted on, or whose value is bad, goes to `problems` with a hint. A value that
 * is taken is also added to the record's origins, so that later messages can point at its line. */
#pragma once

#include "lib/conf/problems.h"
#include "lib/conf/syntax/key_table.h"
#include "lib/conf/syntax/lines.h"

/* Follows an alias. NULL if there is no such key. */
const struct key *key_find(const struct key_table *table, const char *name);

/* The record on which keys are being set. `origins` may be NULL. */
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
void keys_set_line(const struct key_target *target, const struct line *line);

/* For a key whose value is a list of rules: each word that is not among the `known` is a rule that Berth does not keep.
 * `entry` may be NULL. */
void keys_check_rules(struct problems *problems, const struct origin *entry, const char *known);
void keys_check_private_data(struct problems *problems, const struct origin *origins);

/* The value as scontrol shows it. Adds nothing for a key that has no value. */
void key_format(struct buf *out, const struct key *key, const void *record, const struct origin *origins);
