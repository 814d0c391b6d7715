/* What this machine can hold jobs to. The agent finds that out once for each setup, and tells each supervisor. */
#pragma once

#include "lib/wire/channel.h"

struct cgroup_survey;

/* `wanted` may be NULL, for nothing. */
struct cgroup_survey *cgroup_survey_take(const Confinement *wanted);
void cgroup_survey_free(struct cgroup_survey *survey);

CgroupBases *cgroup_survey_bases(struct cgroup_survey *survey);
/* Lines about what the site wants and the machine cannot enforce; or "". */
const char *cgroup_survey_notes(const struct cgroup_survey *survey);
