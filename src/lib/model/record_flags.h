/* The flags of jobs, QOS and reservations, and Slurm's words for them. They are stored, so no bit changes its meaning.
 */
#pragma once

#include "lib/base/keywords.h"
#include "lib/model/policy.pb-c.h"

/* JobSpec.mail_type. The bits are those that job_submit.lua sees. */
enum mail_type {
    MAIL_INVALID_DEPEND = 1 << 10,
    MAIL_BEGIN = 1 << 0,
    MAIL_END = 1 << 1,
    MAIL_FAIL = 1 << 2,
    MAIL_REQUEUE = 1 << 3,
    MAIL_STAGE_OUT = 1 << 8,
    MAIL_TIME_LIMIT = 1 << 4,
    MAIL_TIME_LIMIT_90 = 1 << 5,
    MAIL_TIME_LIMIT_80 = 1 << 6,
    MAIL_TIME_LIMIT_50 = 1 << 7,
    MAIL_ARRAY_TASKS = 1 << 9,
};
extern const struct keywords mail_type_words;

/* JobSpec.gres_flags */
enum gres_flag {
    GRES_ENFORCE_BINDING = 1 << 0,
    GRES_DISABLE_BINDING = 1 << 1,
    GRES_ALLOW_TASK_SHARING = 1 << 2,
    GRES_MULTIPLE_TASKS_PER_SHARING = 1 << 3,
    GRES_ONE_TASK_PER_SHARING = 1 << 4,
    GRES_ENFORCE_LINKS = 1 << 5, /* never stored: it becomes --gpu-links=require */
};
extern const struct keywords gres_flag_words;

/* Qos.flags */
enum qos_flag {
    QOS_DENY_ON_LIMIT = 1 << 0,
    QOS_NO_DECAY = 1 << 1,
    QOS_NO_RESERVE = 1 << 2,
    QOS_OVER_PART_QOS = 1 << 3,
    QOS_PARTITION_MAX_NODES = 1 << 4,
    QOS_PARTITION_MIN_NODES = 1 << 5,
    QOS_PARTITION_TIME_LIMIT = 1 << 6,
    QOS_REQUIRES_RESERVATION = 1 << 7,
    QOS_ENFORCE_USAGE_THRESHOLD = 1 << 8,
    QOS_USAGE_FACTOR_SAFE = 1 << 9,
};
extern const struct keywords qos_flag_words;

/* Reservation.flags */
enum reservation_flag {
    RESERVATION_MAINT = 1 << 0,
    RESERVATION_FLEX = 1 << 1,
    RESERVATION_OVERLAP = 1 << 2,
    RESERVATION_IGNORE_JOBS = 1 << 3,
    RESERVATION_HOURLY = 1 << 4,
    RESERVATION_DAILY = 1 << 5,
    RESERVATION_WEEKDAY = 1 << 6,
    RESERVATION_WEEKEND = 1 << 7,
    RESERVATION_WEEKLY = 1 << 8,
    RESERVATION_SPEC_NODES = 1 << 9,
    RESERVATION_ALL_NODES = 1 << 10,
    RESERVATION_ANY_NODES = 1 << 11,
    RESERVATION_STATIC = 1 << 12,
    RESERVATION_PART_NODES = 1 << 13,
    RESERVATION_NO_HOLD_JOBS_AFTER_END = 1 << 14,
    RESERVATION_TIME_FLOAT = 1 << 15,
    RESERVATION_REPLACE = 1 << 16,
    RESERVATION_REPLACE_DOWN = 1 << 17,
    RESERVATION_PURGE_COMP = 1 << 18,
    RESERVATION_MAGNETIC = 1 << 19,
    RESERVATION_USER_DELETE = 1 << 20,
    RESERVATION_FORCE_START = 1 << 21,

    RESERVATION_RECURRING =
        RESERVATION_HOURLY | RESERVATION_DAILY | RESERVATION_WEEKDAY | RESERVATION_WEEKEND | RESERVATION_WEEKLY,
};
extern const struct keywords reservation_flag_words;

/* Release 0.1.0 stored these flags as text. Each function turns that into bits, in a record that has been read from
 * the store or has come from another program. The record is on the heap unless `is_in_arena`. */
void spec_upgrade_flags(JobSpec *spec, bool is_in_arena);
void accounts_upgrade_flags(Accounts *accounts);
void reservations_upgrade_flags(Reservations *reservations);
