#include "daemon/agent/cgroup_survey.h"

#include <unistd.h>

#include "lib/cgroup/survey.h"

void fence_survey_done(struct fence_survey *survey)
{
    arena_done(&survey->arena);
    buf_done(&survey->notes);
}

/* One line for each cause. */
static void describe(struct buf *out, const char *const *reasons)
{
    static const char *const effects[CGROUP_ROLES] = {
        [CGROUP_DEVICES] = "GPUs", [CGROUP_CPUS] = "cores", [CGROUP_MEMORY] = "memory"};
    bool told[CGROUP_ROLES] = {0};
    for (size_t role = CGROUP_DEVICES; role < CGROUP_ROLES; role++) {
        SCOPED(buf, list);
        for (size_t other = role; reasons[role] && other < CGROUP_ROLES; other++) {
            if (told[other] || !reasons[other] || !streq(reasons[other], reasons[role]))
                continue;
            told[other] = true;
            buf_separate(&list, ", ");
            buf_puts(&list, effects[other]);
        }
        if (list.size)
            buf_printf(out, "these limits are only advisory: %s (%s)\n", list.data, reasons[role]);
    }
}

void fence_survey_take(struct fence_survey *survey, const Confinement *wanted)
{
    struct cgroup base = {0};
    const char *reasons[CGROUP_ROLES] = {0};
    fence_survey_done(survey);
    if (wanted && wanted->cgroups)
        cgroup_survey(
            &survey->arena, arena_printf(&survey->arena, "berth.trial.%d", getpid()),
            (bool[]){true, wanted->devices || wanted->other_devices, wanted->cores, wanted->ram || wanted->swap, true},
            &base, reasons);
    cgroup_bases__init(&survey->cgroup_bases);
    survey->cgroup_bases.tracking = (char *)text_or(base.dirs[CGROUP_TRACKING], "");
    survey->cgroup_bases.devices = (char *)text_or(base.dirs[CGROUP_DEVICES], "");
    survey->cgroup_bases.cpus = (char *)text_or(base.dirs[CGROUP_CPUS], "");
    survey->cgroup_bases.memory = (char *)text_or(base.dirs[CGROUP_MEMORY], "");
    survey->cgroup_bases.pids = (char *)text_or(base.dirs[CGROUP_PIDS], "");
    reasons[CGROUP_PIDS] = NULL; /* which no site has asked for */
    if (wanted && !wanted->devices)
        reasons[CGROUP_DEVICES] = NULL;
    describe(&survey->notes, reasons);
}
