#include "lib/policy/sacctmgr/spelling.h"

#include <strings.h>

static bool matches_first(const char *spellings, const char *word)
{
    size_t shortest = strcspn(spellings, "[,");
    if (strncasecmp(word, spellings, shortest) != 0)
        return false;
    const char *rest = word + shortest;
    const char *optional = spellings[shortest] == '[' ? spellings + shortest + 1 : "";
    return strlen(rest) <= strcspn(optional, "]") && strncasecmp(rest, optional, strlen(rest)) == 0;
}

bool spelling_matches(const char *spellings, const char *word)
{
    while (!matches_first(spellings, word)) {
        spellings = strchr(spellings, ',');
        if (!spellings)
            return false;
        spellings++;
    }
    return true;
}

const char *spelling_in_full(struct arena *arena, const char *spellings)
{
    int shortest = (int)strcspn(spellings, "[,");
    const char *optional = spellings[shortest] == '[' ? spellings + shortest + 1 : "";
    return arena_printf(arena, "%.*s%.*s", shortest, spellings, (int)strcspn(optional, "]"), optional);
}

#define KIND(name) LIMIT__KIND__##name

// clang-format off
const struct limit_word limit_words[] = {
    {"GrpJ[obs]", KIND(GROUP_JOBS), NULL, "GrpJobs", 7},
    {"GrpJobsA[ccrue]", KIND(GROUP_ACCRUING), NULL, "GrpJobsAccrue", 13},
    {"GrpS[ubmitJobs]", KIND(GROUP_SUBMITTED), NULL, "GrpSubmit", 9},
    {"GrpTRES", KIND(GROUP_TRES), NULL, "GrpTRES", 13},
    {"GrpTRESM[ins]", KIND(GROUP_SPENT), NULL, "GrpTRESMins", 13},
    {"GrpTRESR[unMins]", KIND(GROUP_RUN_MINUTES), NULL, "GrpTRESRunMins", 13},
    {"GrpW[all]", KIND(GROUP_WALL), NULL, "GrpWall", 11},
    {"MaxJ[obs]", KIND(USER_JOBS), NULL, "MaxJobs", 7},
    {"MaxJobsP[erUser],MaxJobsPU", KIND(USER_JOBS), NULL, "MaxJobsPU", 9},
    {"MaxJobsPerA[ccount],MaxJobsPerAcct,MaxJobsPA", KIND(ACCOUNT_JOBS), NULL, "MaxJobsPA", 9},
    {"MaxJobsA[ccrue]", KIND(USER_ACCRUING), NULL, "MaxJobsAccrue", 13},
    {"MaxJobsAccruePerU[ser],MaxJobsAccruePU", KIND(USER_ACCRUING), NULL, "MaxJobsAccruePU", 15},
    {"MaxJobsAccruePerA[ccount],MaxJobsAccruePerAcct,MaxJobsAccruePA", KIND(ACCOUNT_ACCRUING), NULL, "MaxJobsAccruePA", 15},
    {"MaxS[ubmitJobs]", KIND(USER_SUBMITTED), NULL, "MaxSubmit", 9},
    {"MaxSubmitJobsP[erUser],MaxSubmitJobsPU,MaxSubmitP[U]", KIND(USER_SUBMITTED), NULL, "MaxSubmitPU", 11},
    {"MaxSubmitJobsPerA[ccount],MaxSubmitJobsPerAcct,MaxSubmitJobsPA,MaxSubmitPA", KIND(ACCOUNT_SUBMITTED), NULL, "MaxSubmitPA", 11},
    {"MaxTRES[PerJob],MaxTRESPJ", KIND(JOB_TRES), NULL, "MaxTRES", 13},
    {"MaxTRESPerN[ode],MaxTRESPN", KIND(NODE_TRES), NULL, "MaxTRESPerNode", 14},
    {"MaxTRESPerU[ser],MaxTRESPU", KIND(USER_TRES), NULL, "MaxTRESPU", 13},
    {"MaxTRESPerA[ccount],MaxTRESPerAcct,MaxTRESPA", KIND(ACCOUNT_TRES), NULL, "MaxTRESPA", 13},
    {"MaxTRESM[insPerJob],MaxTRESMinsPJ", KIND(JOB_MINUTES), NULL, "MaxTRESMins", 13},
    {"MaxTRESRunMinsP[erAccount],MaxTRESRunMinsPerAcct,MaxTRESRunMinsPA", KIND(ACCOUNT_RUN_MINUTES), NULL, "MaxTRESRunMinsPA", 16},
    {"MaxTRESR[unMinsPerUser],MaxTRESRunMinsPU", KIND(USER_RUN_MINUTES), NULL, "MaxTRESRunMinsPU", 16},
    {"MaxW[allDurationPerJob]", KIND(JOB_WALL), NULL, "MaxWall", 11},
    {"MinP[rioThreshold]", KIND(LEAST_PRIORITY), NULL, "MinPrioThres", 12},
    {"MinTRES[PerJob]", KIND(LEAST_TRES), NULL, "MinTRES", 13},

    {"GrpCPU[s]", KIND(GROUP_TRES), "cpu", "GrpCPUs", 8},
    {"GrpCPUM[ins]", KIND(GROUP_SPENT), "cpu", "GrpCPUMins", 11},
    {"GrpCPUR[unMins]", KIND(GROUP_RUN_MINUTES), "cpu", "GrpCPURunMins", 13},
    {"GrpM[emory]", KIND(GROUP_TRES), "mem", "GrpMem", 7},
    {"GrpN[odes]", KIND(GROUP_TRES), "node", "GrpNodes", 8},
    {"MaxCPU[sPerJob]", KIND(JOB_TRES), "cpu", "MaxCPUs", 8},
    {"MaxCPUM[insPerJob]", KIND(JOB_MINUTES), "cpu", "MaxCPUMins", 11},
    {"MaxCPUR[unMinsPerUser],MaxCPURunMinsPU", KIND(USER_RUN_MINUTES), "cpu", "MaxCPURunMinsPU", 15},
    {"MaxCPUsPerU[ser],MaxCPUsPU", KIND(USER_TRES), "cpu", "MaxCPUsPU", 9},
    {"MaxN[odesPerJob]", KIND(JOB_TRES), "node", "MaxNodes", 8},
    {"MaxNodesPerU[ser],MaxNodesPU", KIND(USER_TRES), "node", "MaxNodesPU", 10},
    {"MinCPUs[PerJob]", KIND(LEAST_TRES), "cpu", "MinCPUs", 8},
};
// clang-format on

const size_t limit_word_count = COUNT(limit_words);

const struct limit_word *limit_word_find(const char *word)
{
    for (const struct limit_word *row = limit_words; row < limit_words + COUNT(limit_words); row++)
        if (spelling_matches(row->spellings, word))
            return row;
    return NULL;
}
