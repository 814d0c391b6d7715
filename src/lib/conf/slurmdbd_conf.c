#include "lib/conf/slurmdbd_conf.h"

#define SET(name, type, member, ...) KEY_ROW(struct history_rules, name, type, member, __VA_ARGS__)
#define NO_ARCHIVE "Berth archives nothing, so it keeps those records"

#define OTHER_KEYS                                                                                                     \
    "AllowNoDefAcct,AllResourcesAbsolute,ArchiveDir,ArchiveSuspend,"                                                   \
    "AuthAltParameters,AuthAltTypes,AuthInfo,AuthType,CommitDelay,CommunicationParameters,DbdAddr,DbdBackupHost,"      \
    "DbdHost,DbdPort,DebugFlags,DebugLevel,DebugLevelSyslog,DefaultQOS,DisableRollups,HashPlugin,LogFile,"             \
    "LogTimeFormat,MaxPurgeLimit,MessageTimeout,Parameters,PidFile,PluginDir,"                                         \
    "PurgeSuspendAfter,SlurmUser,StorageBackupHost,StorageHost,StorageLoc,StorageParameters,"                          \
    "StoragePass,StoragePassScript,StoragePort,StorageType,StorageUser,TCPTimeout,TLSParameters,TLSType,"              \
    "TrackSlurmctldDown,TrackWCKey"

// clang-format off
static const struct key rows[] = {
    SET("ArchiveEvents", KEY_YES_NO, archives[PURGE_EVENTS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveJobEnv", KEY_YES_NO, archives[PURGE_ENVIRONMENTS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveJobScript", KEY_YES_NO, archives[PURGE_SCRIPTS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveJobs", KEY_YES_NO, archives[PURGE_JOBS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveResvs", KEY_YES_NO, archives[PURGE_RESERVATIONS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveSteps", KEY_YES_NO, archives[PURGE_STEPS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveTXN", KEY_YES_NO, archives[PURGE_TRANSACTIONS], "NO", .differs = NO_ARCHIVE),
    SET("ArchiveUsage", KEY_YES_NO, archives[PURGE_USAGE], "NO", .differs = NO_ARCHIVE),
    SET("DisableArchiveCommands", KEY_YES_NO, no_purge_command, "NO"),
    SET("DisableCoordDBD", KEY_YES_NO, no_coordinators, "NO"),
    SET("PrivateData", KEY_FLAGS, private_data, NULL, .words = &private_data_words),
    SET("PurgeEventAfter", KEY_AGE, purge_after[PURGE_EVENTS], NULL),
    SET("PurgeJobAfter", KEY_AGE, purge_after[PURGE_JOBS], NULL),
    SET("PurgeJobEnvAfter", KEY_AGE, purge_after[PURGE_ENVIRONMENTS], NULL),
    SET("PurgeJobScriptAfter", KEY_AGE, purge_after[PURGE_SCRIPTS], NULL),
    SET("PurgeResvAfter", KEY_AGE, purge_after[PURGE_RESERVATIONS], NULL),
    SET("PurgeStepAfter", KEY_AGE, purge_after[PURGE_STEPS], NULL),
    SET("PurgeTXNAfter", KEY_AGE, purge_after[PURGE_TRANSACTIONS], NULL),
    SET("PurgeUsageAfter", KEY_AGE, purge_after[PURGE_USAGE], NULL),
    READ_ELSEWHERE("ArchiveScript", NO_ARCHIVE),
    NOT_DONE("MaxQueryTimeRange", "INFINITE,UNLIMITED", "anyone may ask about any span of time"),
};
// clang-format on

const struct key_table slurmdbd_keys = {.where = "in slurmdbd.conf", .rows = rows, .count = COUNT(rows)};

/* What a site would archive before purging it must not be lost. A job's steps, script and environment go with
 * the job. */
static void keep_what_is_archived(struct loader *loader, struct history_rules *rules)
{
    static const char *const keys[PURGE_KINDS] = {
        [PURGE_JOBS] = "PurgeJobAfter",
        [PURGE_STEPS] = "PurgeStepAfter",
        [PURGE_EVENTS] = "PurgeEventAfter",
        [PURGE_RESERVATIONS] = "PurgeResvAfter",
        [PURGE_USAGE] = "PurgeUsageAfter",
        [PURGE_SCRIPTS] = "PurgeJobScriptAfter",
        [PURGE_ENVIRONMENTS] = "PurgeJobEnvAfter",
        [PURGE_TRANSACTIONS] = "PurgeTXNAfter",
    };
    bool has_script = *origin_text(rules->origins, "ArchiveScript");
    bool archives_parts =
        rules->archives[PURGE_STEPS] || rules->archives[PURGE_SCRIPTS] || rules->archives[PURGE_ENVIRONMENTS];
    for (size_t kind = 0; kind < PURGE_KINDS; kind++) {
        const struct origin *origin = origin_find(rules->origins, keys[kind]);
        bool is_archived = has_script || rules->archives[kind] || (kind == PURGE_JOBS && archives_parts);
        if (!origin || !is_archived)
            continue;
        rules->purge_after[kind] = (struct age){0};
        problem_unsupported(
            loader->problems, origin, "to purge them with no archive, take out the Archive keys",
            "Berth does not act on this: the site archives these records and Berth cannot, so they are kept");
    }
}

/* A later word on a line may be part of a password, so only the first can be named as unknown. */
static void read_line(const struct key_target *target, const struct line *line)
{
    for (size_t i = 0; i < line->count; i++) {
        const struct origin *entry = &line->entries[i];
        if (key_find(&slurmdbd_keys, entry->key))
            keys_set(target, entry);
        else if (i == 0 && !list_has_ignoring_case(OTHER_KEYS, entry->key))
            problem_warning(target->problems, &(struct origin){.key = entry->key, .at = entry->at},
                            "check its spelling in Slurm's manual", "Berth does not know this key, and ignores it");
    }
}

void slurmdbd_conf_read(struct loader *loader, const struct line_reader *reader)
{
    struct settings *settings = &loader->cluster->settings;
    struct history_rules *rules = &settings->history;
    struct key_target target = loader_target(loader, &slurmdbd_keys, rules, &rules->origins);
    struct age from_slurm_conf = rules->purge_after[PURGE_JOBS];
    SCOPED(problems, unread);
    SCOPED(lines, lines);
    struct line_reader own = *reader;
    own.problems = &unread;
    keys_set_defaults(&target);
    lines_read_optional(&own, "slurmdbd.conf", &lines);
    VEC_EACH (line, &lines)
        read_line(&target, line);
    VEC_EACH (problem, &unread.list)
        problem_unenforced(loader->problems, &(struct origin){.at = problem->at}, "slurmdbd.conf",
                           arena_printf(loader->arena, "%s, so any PrivateData there is not enforced", problem->text));
    keys_check_private_data(loader->problems, rules->origins);
    keep_what_is_archived(loader, rules);
    if (origin_find(settings->origins, "PurgeJobAfter"))
        rules->purge_after[PURGE_JOBS] = from_slurm_conf;
}
