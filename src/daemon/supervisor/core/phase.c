#include "daemon/supervisor/core/phase.h"

#include <assert.h>

#include "lib/base/util.h"

struct phase_machine {
    enum phase phase;
};

/* clang-format off */
static const enum phase transitions[PHASES][PHASE_EVENTS] = {
    [PHASE_SETUP] = {
        [EVENT_PROLOG_BEGUN] = PHASE_PROLOG,
        [EVENT_PREPARED] = PHASE_RUNNING,
        [EVENT_STOP] = PHASE_STOPPING,
    },
    [PHASE_PROLOG] = {
        [EVENT_PREPARED] = PHASE_RUNNING,
        [EVENT_STOP] = PHASE_PROLOG_STOPPING,
    },
    [PHASE_RUNNING] = {
        [EVENT_SUSPEND] = PHASE_SUSPENDED,
        [EVENT_STOP] = PHASE_STOPPING,
    },
    [PHASE_SUSPENDED] = {
        [EVENT_RESUME] = PHASE_RUNNING,
        [EVENT_STOP] = PHASE_STOPPING,
    },
    [PHASE_PROLOG_STOPPING] = {
        [EVENT_PREPARED] = PHASE_STOPPING,
        [EVENT_STOP] = PHASE_PROLOG_STOPPING,
    },
    [PHASE_STOPPING] = {
        [EVENT_EMPTIED] = PHASE_RELEASING,
        [EVENT_STOP] = PHASE_STOPPING,
    },
    [PHASE_RELEASING] = {
        [EVENT_NOTE_BEGUN] = PHASE_STOPPING,
        [EVENT_EPILOG_DUE] = PHASE_EPILOG_DUE,
        [EVENT_FINISHED] = PHASE_ENDED,
        [EVENT_STOP] = PHASE_RELEASING,
    },
    [PHASE_EPILOG_DUE] = {
        [EVENT_EPILOG_BEGUN] = PHASE_EPILOG,
        [EVENT_FINISHED] = PHASE_ENDED,
        [EVENT_STOP] = PHASE_EPILOG_DUE,
    },
    [PHASE_EPILOG] = {
        [EVENT_FINISHED] = PHASE_ENDED,
        [EVENT_STOP] = PHASE_EPILOG,
    },
    [PHASE_ENDED] = {
        [EVENT_END_SAFE] = PHASE_DONE,
        [EVENT_STOP] = PHASE_ENDED,
    },
    [PHASE_DONE] = {
        [EVENT_STOP] = PHASE_DONE,
    },
};
/* clang-format on */

enum phase phase_after(enum phase phase, enum phase_event event)
{
    assert(phase < PHASES && event < PHASE_EVENTS);
    return transitions[phase][event];
}

struct phase_machine *phase_machine_new(void)
{
    struct phase_machine *machine = xcalloc(1, sizeof(*machine));
    machine->phase = PHASE_SETUP;
    return machine;
}

void phase_machine_free(struct phase_machine *machine)
{
    free(machine);
}

void phase_apply(struct phase_machine *machine, enum phase_event event)
{
    enum phase next = phase_after(machine->phase, event);
    assert(next != PHASE_NONE);
    machine->phase = next;
}

enum phase phase_now(const struct phase_machine *machine)
{
    return machine->phase;
}

bool phase_is_stopping(const struct phase_machine *machine)
{
    return machine->phase >= PHASE_PROLOG_STOPPING;
}

bool phase_has_ended(const struct phase_machine *machine)
{
    return machine->phase >= PHASE_ENDED;
}
