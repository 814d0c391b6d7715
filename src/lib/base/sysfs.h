/* The kernel's files about devices. */
#pragma once

#include "lib/base/text.h"

/* A path in /dev, /proc or /sys. BERTH_SYSROOT names a directory that stands in for the root. */
char *sysfs_path(struct arena *arena, const char *format, ...) PRINTF(2, 3);

/* Without the white space at its end; "" if it cannot be read. */
const char *sysfs_text(struct arena *arena, const char *dir, const char *name);
bool sysfs_number(const char *dir, const char *name, uint64_t *number);
/* False with errno set. */
bool sysfs_write(const char *dir, const char *name, const char *text);

/* What follows `key` on the line that starts with it, or "". The key must end with its separator. */
const char *text_field(struct arena *arena, const char *text, const char *key);
