#include "lib/policy/limit_kinds.h"

// clang-format off
const struct limit_kind limit_kinds[LIMIT_KINDS] = {
    [LIMIT__KIND__GROUP_JOBS] = {"GrpJobs", "GrpJobs", "GrpJobs", SCOPE_GROUP, MEASURE_JOBS, "GrpJobsLimit", "", 7},
    [LIMIT__KIND__GROUP_SUBMITTED] = {"GrpSubmit,GrpSubmitJobs", "GrpSubmit", "GrpSubmitJobs", SCOPE_GROUP, MEASURE_SUBMITTED, "GrpSubmitJobsLimit", "", 9},
    [LIMIT__KIND__GROUP_WALL] = {"GrpWall", "GrpWall", "GrpWall", SCOPE_GROUP, MEASURE_WALL, "GrpWallLimit", "", 11},
    [LIMIT__KIND__GROUP_TRES] = {"GrpTRES", "GrpTRES", "GrpTRES", SCOPE_GROUP, MEASURE_AMOUNT, "Grp", "", 13},
    [LIMIT__KIND__GROUP_SPENT] = {"GrpTRESMins", "GrpTRESMins", "GrpTRESMins", SCOPE_GROUP, MEASURE_SPENT, "Grp", "Minutes", 13},
    [LIMIT__KIND__GROUP_RUN_MINUTES] = {"GrpTRESRunMins,GrpTRESRunMin", "GrpTRESRunMins", "GrpTRESRunMins", SCOPE_GROUP, MEASURE_MINUTES, "Grp", "RunMinutes", 13},
    [LIMIT__KIND__USER_JOBS] = {"MaxJobsPU,MaxJobsPerUser,MaxJobs", "MaxJobs", "MaxJobs", SCOPE_USER, MEASURE_JOBS, "MaxJobsPerUserLimit", "", 9},
    [LIMIT__KIND__USER_SUBMITTED] = {"MaxSubmitPU,MaxSubmitJobsPerUser,MaxSubmitJobsPU,MaxSubmitJobs,MaxSubmit", "MaxSubmit", "MaxSubmitJobs", SCOPE_USER, MEASURE_SUBMITTED, "MaxSubmitJobPerUserLimit", "", 11},
    [LIMIT__KIND__USER_TRES] = {"MaxTRESPU,MaxTRESPerUser", NULL, NULL, SCOPE_USER, MEASURE_AMOUNT, "Max", "PerUser", 13},
    [LIMIT__KIND__USER_RUN_MINUTES] = {"MaxTRESRunMinsPU,MaxTRESRunMinsPerUser", NULL, NULL, SCOPE_USER, MEASURE_MINUTES, "Max", "RunMinsPerUser", 16},
    [LIMIT__KIND__ACCOUNT_JOBS] = {"MaxJobsPA,MaxJobsPerAccount", NULL, NULL, SCOPE_ACCOUNT, MEASURE_JOBS, "MaxJobsPerAccount", "", 9},
    [LIMIT__KIND__ACCOUNT_SUBMITTED] = {"MaxSubmitPA,MaxSubmitJobsPerAccount,MaxSubmitJobsPA", NULL, NULL, SCOPE_ACCOUNT, MEASURE_SUBMITTED, "MaxSubmitJobsPerAccount", "", 11},
    [LIMIT__KIND__ACCOUNT_TRES] = {"MaxTRESPA,MaxTRESPerAccount", NULL, NULL, SCOPE_ACCOUNT, MEASURE_AMOUNT, "Max", "PerAccount", 13},
    [LIMIT__KIND__ACCOUNT_RUN_MINUTES] = {"MaxTRESRunMinsPA,MaxTRESRunMinsPerAccount", NULL, NULL, SCOPE_ACCOUNT, MEASURE_MINUTES, "Max", "RunMinsPerAccount", 16},
    [LIMIT__KIND__JOB_WALL] = {"MaxWall,MaxWallDurationPerJob", "MaxWall", "MaxWallDurationPerJob", SCOPE_JOB, MEASURE_WALL, "MaxWallDurationPerJobLimit", "", 11},
    [LIMIT__KIND__JOB_TRES] = {"MaxTRES,MaxTRESPerJob,MaxTRESPJ", "MaxTRES", "MaxTRESPerJob", SCOPE_JOB, MEASURE_AMOUNT, "Max", "PerJob", 13},
    [LIMIT__KIND__JOB_MINUTES] = {"MaxTRESMins,MaxTRESMinsPerJob,MaxTRESMinsPJ", "MaxTRESMins", "MaxTRESMinsPerJob", SCOPE_JOB, MEASURE_MINUTES, "Max", "MinutesPerJob", 13},
    [LIMIT__KIND__NODE_TRES] = {"MaxTRESPerNode,MaxTRESPN", "MaxTRESPerNode", "MaxTRESPerNode", SCOPE_JOB, MEASURE_PER_NODE, "Max", "PerNode", 14},
    [LIMIT__KIND__LEAST_TRES] = {"MinTRES,MinTRESPerJob", NULL, NULL, SCOPE_JOB, MEASURE_LEAST, "Min", "", 13},
    [LIMIT__KIND__GROUP_ACCRUING] = {"GrpJobsAccrue", "GrpJobsAccrue", "GrpJobsAccrue", SCOPE_GROUP, MEASURE_UNUSED, "", "", 13},
    [LIMIT__KIND__USER_ACCRUING] = {"MaxJobsAccruePU,MaxJobsAccruePerUser,MaxJobsAccrue", "MaxJobsAccrue", "MaxJobsAccrue", SCOPE_USER, MEASURE_UNUSED, "", "", 15},
    [LIMIT__KIND__ACCOUNT_ACCRUING] = {"MaxJobsAccruePA,MaxJobsAccruePerAccount", NULL, NULL, SCOPE_ACCOUNT, MEASURE_UNUSED, "", "", 15},
    [LIMIT__KIND__LEAST_PRIORITY] = {"MinPrioThres,MinPrioThreshold,MinPrioThresh", "MinPrioThres", "MinPrioThresh", SCOPE_JOB, MEASURE_UNUSED, "", "", 12},
};

static const struct {
    const char *names;
    Limit__Kind kind;
    const char *tres;
} older_names[] = {
    {"GrpCPUs,GrpCPU", LIMIT__KIND__GROUP_TRES, "cpu"}, {"GrpMem,GrpMemory", LIMIT__KIND__GROUP_TRES, "mem"},
    {"GrpNodes,GrpNode", LIMIT__KIND__GROUP_TRES, "node"}, {"GrpCPUMins", LIMIT__KIND__GROUP_SPENT, "cpu"},
    {"GrpCPURunMins", LIMIT__KIND__GROUP_RUN_MINUTES, "cpu"}, {"MaxCPUs,MaxCPU,MaxCPUsPerJob", LIMIT__KIND__JOB_TRES, "cpu"},
    {"MaxNodes,MaxNode,MaxNodesPerJob", LIMIT__KIND__JOB_TRES, "node"},
    {"MaxCPUMins,MaxCPUMinsPerJob", LIMIT__KIND__JOB_MINUTES, "cpu"},
    {"MaxCPUsPU,MaxCPUsPerUser", LIMIT__KIND__USER_TRES, "cpu"}, {"MaxNodesPU,MaxNodesPerUser", LIMIT__KIND__USER_TRES, "node"},
    {"MinCPUs,MinCPUsPerJob", LIMIT__KIND__LEAST_TRES, "cpu"},
};

/* Where Slurm's name is not the one that the table spells. */
static const char *const irregular_reasons[][2] = {
    {"GrpCpu", "GrpCpuLimit"}, {"GrpMem", "GrpMemLimit"}, {"GrpMemory", "GrpMemLimit"}, {"GrpNode", "GrpNodeLimit"},
    {"GrpCpuMinutes", "GrpCPUMinutesLimit"}, {"GrpCpuRunMinutes", "GrpCPURunMinutesLimit"},
    {"MaxCpuPerJob", "MaxCpuPerJobLimit"}, {"MaxNodePerJob", "MaxNodePerJobLimit"},
    {"MaxCpuMinutesPerJob", "MaxCpuMinutesPerJobLimit"}, {"MaxCpuPerUser", "MaxCpuPerUserLimit"},
    {"MaxNodePerUser", "MaxNodePerUserLimit"}, {"MinCpu", "MinCpuNotSatisfied"},
};
// clang-format on

bool limit_kind_named(const char *name, Limit__Kind *kind, const char **tres)
{
    *tres = NULL;
    for (*kind = 0; (size_t)*kind < LIMIT_KINDS; ++*kind)
        if (list_has_ignoring_case(limit_kinds[*kind].names, name))
            return true;
    for (size_t i = 0; i < COUNT(older_names); i++) {
        if (list_has_ignoring_case(older_names[i].names, name)) {
            *kind = older_names[i].kind;
            *tres = older_names[i].tres;
            return true;
        }
    }
    return false;
}

const char *limit_title(struct arena *arena, Limit__Kind kind, bool of_qos)
{
    const struct limit_kind *row = &limit_kinds[kind];
    return !of_qos && row->on_others ? row->on_others : arena_copy(arena, row->names, strcspn(row->names, ","));
}

static const char *word_for(const char *tres, bool of_qos)
{
    static const char *const words[][2] = {{"cpu", "Cpu"},    {"node", "Node"},        {"billing", "Billing"},
                                           {"gres/", "GRES"}, {"license/", "License"}, {"energy", "Energy"}};
    for (size_t i = 0; i < COUNT(words); i++)
        if (text_after(tres, words[i][0]))
            return words[i][1];
    if (!*tres)
        return "";
    if (!streq(tres, "mem"))
        return "Unknown";
    if (of_qos)
        return "Memory";
    return "Mem";
}

const char *limit_reason(struct arena *arena, const Limit *limit, bool of_qos)
{
    const struct limit_kind *row = &limit_kinds[limit->kind];
    const char *name = arena_printf(arena, "%s%s%s", row->reason, word_for(limit->tres, of_qos), row->reason_end);
    if (!of_qos && row->scope == SCOPE_USER)
        return row->measure == MEASURE_JOBS ? "AssocMaxJobsLimit" : "AssocMaxSubmitJobLimit";
    for (size_t i = 0; i < COUNT(irregular_reasons); i++)
        if (streq(name, irregular_reasons[i][0]))
            name = irregular_reasons[i][1];
    const char *owner = of_qos ? "QOS" : "Assoc";
    return arena_printf(arena, "%s%s", row->scope == SCOPE_ACCOUNT ? "" : owner, name);
}

void limit_format_value(struct buf *out, Limit__Kind kind, const char *tres, double value)
{
    enum limit_measure measure = limit_kinds[kind].measure;
    if (measure == MEASURE_WALL)
        format_minutes(out, (uint32_t)MIN(value, UNLIMITED), SPAN_FULL);
    else
        tres_format_count(out, measure >= MEASURE_MINUTES ? "" : tres, value);
}

const Limit *limit_find(Limit *const *limits, size_t count, Limit__Kind kind, const char *tres)
{
    for (size_t i = 0; i < count; i++)
        if (limits[i]->kind == kind && streq(limits[i]->tres, tres))
            return limits[i];
    return NULL;
}

void limits_format(struct buf *out, Limit *const *limits, size_t count, Limit__Kind kind)
{
    SCOPED(words, names);
    for (size_t i = 0; i < count; i++)
        if (limits[i]->kind == kind)
            VEC_PUSH(&names, limits[i]->tres);
    VEC_SORT(&names, compare_texts);
    VEC_EACH (name, &names) {
        buf_printf(out, "%s%s%s", name == names.items ? "" : ",", *name, **name ? "=" : "");
        limit_format_value(out, kind, *name, (double)limit_find(limits, count, kind, *name)->most);
    }
}
