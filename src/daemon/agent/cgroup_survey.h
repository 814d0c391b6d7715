/* What this machine can hold jobs to. */
#pragma once

#include "lib/wire/channel.h"

struct fence_survey {
    struct arena arena;
    CgroupBases cgroup_bases;
    struct buf notes; /* what the site wants and the machine cannot enforce */
};

void fence_survey_take(struct fence_survey *survey, const Confinement *wanted);
void fence_survey_done(struct fence_survey *survey);
