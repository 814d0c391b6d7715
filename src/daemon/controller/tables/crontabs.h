/* Each user's table for scrontab. requests/crontab.c changes them. */
#pragma once

#include "daemon/controller/core/context.h"

struct crontab_table *crontab_table_new(void);
void crontab_table_free(struct crontab_table *table);

/* NULL if the user has none. */
const Crontab *crontab_find(const struct controller *controller, uint32_t uid);
/* Takes over a heap record, in place of its user's last one. One that is empty leaves the user with none. */
void crontab_put(struct controller *controller, Crontab *crontab);
