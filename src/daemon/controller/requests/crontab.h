/* scrontab's requests, and what others may do to its jobs. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

bool authorize_get_crontab(const struct call *call);
/* The lines of an entry whose job no longer recurs are commented out. */
bool handle_get_crontab(const struct call *call);

bool validate_put_crontab(const struct call *call);
bool authorize_put_crontab(const struct call *call);
/* The old table's waiting jobs are cancelled, and its running ones finish. */
bool handle_put_crontab(const struct call *call);

/* For a Submit, which need not be scrontab's. */
bool crontab_check_submit(const struct call *call);
/* For a ChangeJobs and any job. `ref` is NULL for a job that only a filter has chosen. */
bool crontab_allows_change(const struct call *call, const struct job *job, const JobRef *ref, struct error *err);
