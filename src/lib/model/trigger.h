/* trigger: the events that strigger can wait for, and Slurm's words for them. */
#pragma once

#include "lib/base/keywords.h"
#include "lib/model/power.pb-c.h"

/* These are stored, so none changes its bit. */
enum trigger_event {
    TRIGGER_DOWN = 1 << 0,
    TRIGGER_UP = 1 << 1,
    TRIGGER_DRAINED = 1 << 2,
    TRIGGER_DRAINING = 1 << 3,
    TRIGGER_FAIL = 1 << 4,
    TRIGGER_RESUME = 1 << 5,
    TRIGGER_IDLE = 1 << 6,
    TRIGGER_RECONFIG = 1 << 7,
    TRIGGER_TIME = 1 << 8,
    TRIGGER_FINI = 1 << 9,
    TRIGGER_PRIMARY_FAILURE = 1 << 10,
    TRIGGER_PRIMARY_RESUMED = 1 << 11,
    TRIGGER_PRIMARY_TOOK_CONTROL = 1 << 12,
    TRIGGER_BACKUP_FAILURE = 1 << 13,
    TRIGGER_BACKUP_RESUMED = 1 << 14,
    TRIGGER_BACKUP_TOOK_CONTROL = 1 << 15,
    TRIGGER_BUFFER_FULL = 1 << 16,
    TRIGGER_SLURMDBD_FAILURE = 1 << 17,
    TRIGGER_SLURMDBD_RESUMED = 1 << 18,
    TRIGGER_DATABASE_FAILURE = 1 << 19,
    TRIGGER_DATABASE_RESUMED = 1 << 20,
    TRIGGER_BURST_BUFFER = 1 << 21,
    ALL_TRIGGER_EVENTS = (1 << 22) - 1,
};

enum { LARGEST_TRIGGER_OFFSET_S = 32000 };

/* As strigger's options have them. */
extern const struct keywords trigger_event_words;

/* "job", "node", "slurmctld", "slurmdbd", "database" or "other". */
const char *trigger_subject(const Trigger *trigger);
