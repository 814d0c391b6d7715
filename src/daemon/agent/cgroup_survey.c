#include "daemon/agent/cgroup_survey.h"

#include <unistd.h>

#include "lib/cgroup/survey.h"

struct cgroup_survey {
    struct arena arena;
    CgroupBases bases;
    struct buf notes;
};

/* One line for each different reason. It clears those that it has told. */
static void describe_shortfalls(struct buf *out, const char **reasons)
{
    static const char *const limits[CGROUP_ROLES] = {
        [CGROUP_DEVICES] = "GPUs", [CGROUP_CPUS] = "cores", [CGROUP_MEMORY] = "memory"};
    for (size_t role = 0; role < CGROUP_ROLES; role++) {
        const char *reason = reasons[role];
        if (!reason || !limits[role])
            continue;
        SCOPED(buf, list);
        for (size_t other = role; other < CGROUP_ROLES; other++) {
            if (!limits[other] || !reasons[other] || !streq(reasons[other], reason))
                continue;
            reasons[other] = NULL;
            buf_separate(&list, ", ");
            buf_puts(&list, limits[other]);
        }
        buf_printf(out, "these limits are only advisory: %s (%s)\n", list.data, reason);
    }
}

static void find_bases(struct cgroup_survey *survey, const Confinement *wanted, struct cgroup *base)
{
    const bool roles[CGROUP_ROLES] = {
        [CGROUP_TRACKING] = true,
        [CGROUP_DEVICES] = wanted->devices || wanted->other_devices || wanted->imex_channels,
        [CGROUP_CPUS] = wanted->cores,
        [CGROUP_MEMORY] = wanted->ram || wanted->swap,
        [CGROUP_PIDS] = true,
        [CGROUP_GPU_MEMORY] = wanted->gpu_memory,
    };
    const char *reasons[CGROUP_ROLES];
    cgroup_survey(&survey->arena, arena_printf(&survey->arena, "berth.trial.%d", getpid()), roles, base, reasons);
    if (!wanted->devices) /* the node offers no GPU that could be missed */
        reasons[CGROUP_DEVICES] = NULL;
    describe_shortfalls(&survey->notes, reasons);
}

struct cgroup_survey *cgroup_survey_take(const Confinement *wanted)
{
    struct cgroup_survey *survey = xcalloc(1, sizeof(*survey));
    struct cgroup base = {0};
    if (wanted && wanted->cgroups)
        find_bases(survey, wanted, &base);
    cgroup_bases__init(&survey->bases);
    survey->bases.tracking = (char *)text_or(base.dirs[CGROUP_TRACKING], "");
    survey->bases.devices = (char *)text_or(base.dirs[CGROUP_DEVICES], "");
    survey->bases.cpus = (char *)text_or(base.dirs[CGROUP_CPUS], "");
    survey->bases.memory = (char *)text_or(base.dirs[CGROUP_MEMORY], "");
    survey->bases.pids = (char *)text_or(base.dirs[CGROUP_PIDS], "");
    survey->bases.gpu_memory = (char *)text_or(base.dirs[CGROUP_GPU_MEMORY], "");
    return survey;
}

void cgroup_survey_free(struct cgroup_survey *survey)
{
    arena_done(&survey->arena);
    buf_done(&survey->notes);
    free(survey);
}

CgroupBases *cgroup_survey_bases(struct cgroup_survey *survey)
{
    return &survey->bases;
}

const char *cgroup_survey_notes(const struct cgroup_survey *survey)
{
    return buf_text(&survey->notes);
}
