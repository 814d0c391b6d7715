/* The triggers of strigger. They are stored together, as one record. triggers/ changes them. */
#pragma once

#include "daemon/controller/core/context.h"
#include "lib/model/trigger.h"

struct trigger_table *trigger_table_new(void);
void trigger_table_free(struct trigger_table *table);
/* Takes over the stored record. */
void triggers_load(struct controller *controller, Triggers *record);

/* Whoever changes it calls triggers_store(). */
Triggers *triggers_all(const struct controller *controller);
void triggers_store(struct controller *controller);
/* Frees the one with that index, and keeps the order of the rest. */
void trigger_remove(struct controller *controller, size_t index);

/* Whether events are worth keeping: there is a trigger, or one has just fired and may be set again. */
bool triggers_listen(const struct controller *controller);
/* For events that are about no node or job. */
void triggers_note(struct controller *controller, uint32_t events);
/* Whether the number differs from that of the call before. */
bool triggers_begin_period(struct controller *controller, int64_t period);
