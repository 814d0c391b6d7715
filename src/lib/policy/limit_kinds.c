#include "lib/policy/limit_kinds.h"

// clang-format off
const struct limit_kind limit_kinds[LIMIT_KINDS] = {
    [LIMIT__KIND__GROUP_JOBS] = {"GrpJobs", "GrpJobs", SCOPE_GROUP, MEASURE_JOBS, "GrpJobsLimit", ""},
    [LIMIT__KIND__GROUP_SUBMITTED] = {"GrpSubmit", "GrpSubmit", SCOPE_GROUP, MEASURE_SUBMITTED, "GrpSubmitJobsLimit", ""},
    [LIMIT__KIND__GROUP_WALL] = {"GrpWall", "GrpWall", SCOPE_GROUP, MEASURE_WALL, "GrpWallLimit", ""},
    [LIMIT__KIND__GROUP_TRES] = {"GrpTRES", "GrpTRES", SCOPE_GROUP, MEASURE_AMOUNT, "Grp", ""},
    [LIMIT__KIND__GROUP_SPENT] = {"GrpTRESMins", "GrpTRESMins", SCOPE_GROUP, MEASURE_SPENT, "Grp", "Minutes"},
    [LIMIT__KIND__GROUP_RUN_MINUTES] = {"GrpTRESRunMins", "GrpTRESRunMins", SCOPE_GROUP, MEASURE_MINUTES, "Grp", "RunMinutes"},
    [LIMIT__KIND__USER_JOBS] = {"MaxJobsPU", "MaxJobs", SCOPE_USER, MEASURE_JOBS, "MaxJobsPerUserLimit", ""},
    [LIMIT__KIND__USER_SUBMITTED] = {"MaxSubmitPU", "MaxSubmit", SCOPE_USER, MEASURE_SUBMITTED, "MaxSubmitJobPerUserLimit", ""},
    [LIMIT__KIND__USER_TRES] = {"MaxTRESPU", NULL, SCOPE_USER, MEASURE_AMOUNT, "Max", "PerUser"},
    [LIMIT__KIND__USER_RUN_MINUTES] = {"MaxTRESRunMinsPU", NULL, SCOPE_USER, MEASURE_MINUTES, "Max", "RunMinsPerUser"},
    [LIMIT__KIND__ACCOUNT_JOBS] = {"MaxJobsPA", NULL, SCOPE_ACCOUNT, MEASURE_JOBS, "MaxJobsPerAccount", ""},
    [LIMIT__KIND__ACCOUNT_SUBMITTED] = {"MaxSubmitPA", NULL, SCOPE_ACCOUNT, MEASURE_SUBMITTED, "MaxSubmitJobsPerAccount", ""},
    [LIMIT__KIND__ACCOUNT_TRES] = {"MaxTRESPA", NULL, SCOPE_ACCOUNT, MEASURE_AMOUNT, "Max", "PerAccount"},
    [LIMIT__KIND__ACCOUNT_RUN_MINUTES] = {"MaxTRESRunMinsPA", NULL, SCOPE_ACCOUNT, MEASURE_MINUTES, "Max", "RunMinsPerAccount"},
    [LIMIT__KIND__JOB_WALL] = {"MaxWall", "MaxWall", SCOPE_JOB, MEASURE_WALL, "MaxWallDurationPerJobLimit", ""},
    [LIMIT__KIND__JOB_TRES] = {"MaxTRES", "MaxTRES", SCOPE_JOB, MEASURE_AMOUNT, "Max", "PerJob"},
    [LIMIT__KIND__JOB_MINUTES] = {"MaxTRESMins", "MaxTRESMins", SCOPE_JOB, MEASURE_MINUTES, "Max", "MinutesPerJob"},
    [LIMIT__KIND__NODE_TRES] = {"MaxTRESPerNode", "MaxTRESPerNode", SCOPE_JOB, MEASURE_PER_NODE, "Max", "PerNode"},
    [LIMIT__KIND__LEAST_TRES] = {"MinTRES", NULL, SCOPE_JOB, MEASURE_LEAST, "Min", ""},
    [LIMIT__KIND__GROUP_ACCRUING] = {"GrpJobsAccrue", "GrpJobsAccrue", SCOPE_GROUP, MEASURE_UNUSED, "", ""},
    [LIMIT__KIND__USER_ACCRUING] = {"MaxJobsAccruePU", "MaxJobsAccrue", SCOPE_USER, MEASURE_UNUSED, "", ""},
    [LIMIT__KIND__ACCOUNT_ACCRUING] = {"MaxJobsAccruePA", NULL, SCOPE_ACCOUNT, MEASURE_UNUSED, "", ""},
    [LIMIT__KIND__LEAST_PRIORITY] = {"MinPrioThres", "MinPrioThres", SCOPE_JOB, MEASURE_UNUSED, "", ""},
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

const char *limit_title(Limit__Kind kind, bool of_qos)
{
    const struct limit_kind *row = &limit_kinds[kind];
    return !of_qos && row->on_others ? row->on_others : row->on_qos;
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
        double most = (double)limit_find(limits, count, kind, *name)->most;
        if (**name) /* as in Slurm, even minutes of memory have a unit */
            tres_format_count(out, *name, most);
        else
            limit_format_value(out, kind, "", most);
    }
}
