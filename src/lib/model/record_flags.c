#include "lib/model/record_flags.h"

#include "lib/model/record.h"

// clang-format off
const struct keywords mail_type_words = KEYWORDS(
    {"ARRAY_TASKS", MAIL_ARRAY_TASKS},
    {"INVALID_DEPEND", MAIL_INVALID_DEPEND},
    {"BEGIN", MAIL_BEGIN},
    {"END", MAIL_END},
    {"FAIL", MAIL_FAIL},
    {"REQUEUE", MAIL_REQUEUE},
    {"STAGE_OUT", MAIL_STAGE_OUT},
    {"TIME_LIMIT", MAIL_TIME_LIMIT},
    {"TIME_LIMIT_90", MAIL_TIME_LIMIT_90},
    {"TIME_LIMIT_80", MAIL_TIME_LIMIT_80},
    {"TIME_LIMIT_50", MAIL_TIME_LIMIT_50},
    {"ALL", MAIL_INVALID_DEPEND | MAIL_BEGIN | MAIL_END | MAIL_FAIL | MAIL_REQUEUE | MAIL_STAGE_OUT},
    {"NONE", 0});

const struct keywords gres_flag_words = KEYWORDS(
    {"enforce-binding", GRES_ENFORCE_BINDING},
    {"disable-binding", GRES_DISABLE_BINDING},
    {"enforce-links", GRES_ENFORCE_LINKS},
    {"allow-task-sharing", GRES_ALLOW_TASK_SHARING},
    {"multiple-tasks-per-sharing", GRES_MULTIPLE_TASKS_PER_SHARING},
    {"one-task-per-sharing", GRES_ONE_TASK_PER_SHARING});

const struct keywords qos_flag_words = KEYWORDS(
    {"DenyOnLimit", QOS_DENY_ON_LIMIT},
    {"NoDecay", QOS_NO_DECAY},
    {"NoReserve", QOS_NO_RESERVE},
    {"OverPartQOS", QOS_OVER_PART_QOS},
    {"PartitionMaxNodes", QOS_PARTITION_MAX_NODES},
    {"PartitionMinNodes", QOS_PARTITION_MIN_NODES},
    {"PartitionTimeLimit", QOS_PARTITION_TIME_LIMIT},
    {"RequiresReservation", QOS_REQUIRES_RESERVATION},
    {"EnforceUsageThreshold", QOS_ENFORCE_USAGE_THRESHOLD},
    {"UsageFactorSafe", QOS_USAGE_FACTOR_SAFE});

const struct keywords reservation_flag_words = KEYWORDS(
    {"MAINT", RESERVATION_MAINT},
    {"MAINTENANCE", RESERVATION_MAINT},
    {"FLEX", RESERVATION_FLEX},
    {"OVERLAP", RESERVATION_OVERLAP},
    {"IGNORE_JOBS", RESERVATION_IGNORE_JOBS},
    {"HOURLY", RESERVATION_HOURLY},
    {"DAILY", RESERVATION_DAILY},
    {"WEEKDAY", RESERVATION_WEEKDAY},
    {"WEEKEND", RESERVATION_WEEKEND},
    {"WEEKLY", RESERVATION_WEEKLY},
    {"SPEC_NODES", RESERVATION_SPEC_NODES},
    {"ALL_NODES", RESERVATION_ALL_NODES},
    {"ANY_NODES", RESERVATION_ANY_NODES},
    {"LICENSE_ONLY", RESERVATION_ANY_NODES},
    {"STATIC", RESERVATION_STATIC},
    {"STATIC_ALLOC", RESERVATION_STATIC},
    {"PART_NODES", RESERVATION_PART_NODES},
    {"TIME_FLOAT", RESERVATION_TIME_FLOAT},
    {"REPLACE", RESERVATION_REPLACE},
    {"REPLACE_DOWN", RESERVATION_REPLACE_DOWN},
    {"PURGE_COMP", RESERVATION_PURGE_COMP},
    {"NO_HOLD_JOBS_AFTER_END", RESERVATION_NO_HOLD_JOBS_AFTER_END},
    {"NO_HOLD_JOBS_AFTER", RESERVATION_NO_HOLD_JOBS_AFTER_END},
    {"MAGNETIC", RESERVATION_MAGNETIC},
    {"USER_DELETE", RESERVATION_USER_DELETE},
    {"FORCE_START", RESERVATION_FORCE_START});
// clang-format on

static void upgrade(const struct keywords *table, char **text, uint32_t *flags, bool is_in_arena)
{
    if (!**text)
        return;
    *flags = flags_parse(table, *text);
    if (is_in_arena)
        *text = "";
    else
        record_set_text(text, "");
}

void spec_upgrade_flags(JobSpec *spec, bool is_in_arena)
{
    upgrade(&mail_type_words, &spec->mail_type_text, &spec->mail_type, is_in_arena);
    upgrade(&gres_flag_words, &spec->gres_flags_text, &spec->gres_flags, is_in_arena);
}

void accounts_upgrade_flags(Accounts *accounts)
{
    for (size_t i = 0; i < accounts->n_qos; i++)
        upgrade(&qos_flag_words, &accounts->qos[i]->flags_text, &accounts->qos[i]->flags, false);
}

void reservations_upgrade_flags(Reservations *reservations)
{
    for (size_t i = 0; i < reservations->n_list; i++)
        upgrade(&reservation_flag_words, &reservations->list[i]->flags_text, &reservations->list[i]->flags, false);
}
