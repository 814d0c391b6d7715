#include "lib/model/trigger.h"

// clang-format off
const struct keywords trigger_event_words = KEYWORDS(
    {"down", TRIGGER_DOWN},
    {"up", TRIGGER_UP},
    {"drained", TRIGGER_DRAINED},
    {"draining", TRIGGER_DRAINING},
    {"fail", TRIGGER_FAIL},
    {"resume", TRIGGER_RESUME},
    {"idle", TRIGGER_IDLE},
    {"reconfig", TRIGGER_RECONFIG},
    {"time", TRIGGER_TIME},
    {"fini", TRIGGER_FINI},
    {"primary_slurmctld_failure", TRIGGER_PRIMARY_FAILURE},
    {"primary_slurmctld_resumed_operation", TRIGGER_PRIMARY_RESUMED},
    {"primary_slurmctld_resumed_control", TRIGGER_PRIMARY_TOOK_CONTROL},
    {"backup_slurmctld_failure", TRIGGER_BACKUP_FAILURE},
    {"backup_slurmctld_resumed_operation", TRIGGER_BACKUP_RESUMED},
    {"backup_slurmctld_assumed_control", TRIGGER_BACKUP_TOOK_CONTROL},
    {"primary_slurmctld_acct_buffer_full", TRIGGER_BUFFER_FULL},
    {"primary_slurmdbd_failure", TRIGGER_SLURMDBD_FAILURE},
    {"primary_slurmdbd_resumed_operation", TRIGGER_SLURMDBD_RESUMED},
    {"primary_database_failure", TRIGGER_DATABASE_FAILURE},
    {"primary_database_resumed_operation", TRIGGER_DATABASE_RESUMED},
    {"burst_buffer", TRIGGER_BURST_BUFFER});
// clang-format on

const char *trigger_subject(const Trigger *trigger)
{
    enum {
        OF_PRIMARY = TRIGGER_PRIMARY_FAILURE | TRIGGER_PRIMARY_RESUMED | TRIGGER_PRIMARY_TOOK_CONTROL,
        OF_BACKUP = TRIGGER_BACKUP_FAILURE | TRIGGER_BACKUP_RESUMED | TRIGGER_BACKUP_TOOK_CONTROL,
    };
    if (trigger->job_id)
        return "job";
    if (trigger->events & (OF_PRIMARY | OF_BACKUP | TRIGGER_BUFFER_FULL))
        return "slurmctld";
    if (trigger->events & (TRIGGER_SLURMDBD_FAILURE | TRIGGER_SLURMDBD_RESUMED))
        return "slurmdbd";
    if (trigger->events & (TRIGGER_DATABASE_FAILURE | TRIGGER_DATABASE_RESUMED))
        return "database";
    return trigger->events & TRIGGER_BURST_BUFFER ? "other" : "node";
}
