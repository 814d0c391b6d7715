/* edits: the fixes that a finding can carry: changes to a config's lines that leave their spacing and comments alone.
 *
 * Each adds edits to the finding and changes no text yet. Each does nothing for a NULL finding, which is what
 * finding_add() returns for a repeat. */
#pragma once

#include "cmd/doctor/exam.h"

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
