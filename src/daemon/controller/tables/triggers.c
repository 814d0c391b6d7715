#include "daemon/controller/tables/triggers.h"

#include <assert.h>

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/deadlines.h"

struct trigger_table {
    Triggers *record;
    int64_t period;
};

struct trigger_table *trigger_table_new(void)
{
    struct trigger_table *table = xcalloc(1, sizeof(*table));
    table->record = record_new(&triggers__descriptor);
    return table;
}

void trigger_table_free(struct trigger_table *table)
{
    record_free(table->record);
    free(table);
}

void triggers_load(struct controller *controller, Triggers *record)
{
    record_free(controller->triggers->record);
    controller->triggers->record = record;
}

Triggers *triggers_all(const struct controller *controller)
{
    return controller->triggers->record;
}

void triggers_store(struct controller *controller)
{
    batch_put_document(commit_batch(controller), triggers_all(controller));
}

void trigger_remove(struct controller *controller, size_t index)
{
    Triggers *all = triggers_all(controller);
    assert(index < all->n_list);
    record_free(all->list[index]);
    memmove(all->list + index, all->list + index + 1, (--all->n_list - index) * sizeof(Trigger *));
}

bool triggers_listen(const struct controller *controller)
{
    return triggers_all(controller)->n_list || triggers_all(controller)->resting_until;
}

void triggers_note(struct controller *controller, uint32_t events)
{
    if (!triggers_listen(controller))
        return;
    triggers_all(controller)->events |= events;
    triggers_store(controller);
    deadline_bring_forward(controller, DUE_TRIGGERS, 0);
}

bool triggers_begin_period(struct controller *controller, int64_t period)
{
    bool is_new = controller->triggers->period != period;
    controller->triggers->period = period;
    return is_new;
}
