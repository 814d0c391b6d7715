/* edit_clean: `sacctmgr load clean`, after which the accounts are those of the file alone.
 *
 * Nothing is deleted before the file has been read. So what it names again keeps its id and its past use, and jobs go
 * on; only what it leaves out is deleted. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* The first change of such a load is a DELETE of the CLUSTER with this as its only condition. Its value lists what else
 * starts afresh: account, qos or user. */
#define CLEAN_KEY "Clean"

bool change_cleans(const AccountChange *change);
/* Takes all that is set out of the records, and marks them as stale. */
bool clean_begin(const struct applying *applying);
void clean_spare_association(struct editor *editor, const Association *association);
void clean_spare_qos(struct editor *editor, const Qos *qos);
/* Deletes those that have not been spared. */
bool clean_finish(struct editor *editor, struct error *err);
