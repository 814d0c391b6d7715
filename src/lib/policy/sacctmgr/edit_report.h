/* edit_report: tells what a change has done, in the very words and spacing of Slurm's sacctmgr, which scripts read.
 *
 * All of it goes into the editor's report. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* The heading, and then each name on a line of its own. Nothing if there are no names. */
void report_names(const struct applying *applying, const char *heading, const struct words *names);
/* "  C = cluster    A = account    U = user" */
void report_association(const struct applying *applying, const Association *association, int account_width);

/* Of an addition that has made something. `present` has the accounts that were there already. */
void report_new_accounts(const struct applying *applying, const struct association_set *made,
                         const struct words *present);
void report_new_users(const struct applying *applying, const struct words *people, const struct association_set *made);
void report_new_wckeys(const struct applying *applying, const char *user, const char *keys, const char *before,
                       struct buf *lines);
void report_new_qos(const struct applying *applying, const struct words *names);

/* For associations that have been changed, in the tree's order. `parents` has what each had before. An account is
 * followed by those that inherit the change. */
void report_modified(const struct applying *applying, const struct association_set *changed,
                     const struct words *parents);
