/* The supervisor's state machine: how far the job has come on this node.
 *
 *   SETUP ──prolog begun──▶ PROLOG ──stop──▶ PROLOG_STOPPING
 *     │ │                      │                    │
 *     │ └──prepared──┐     prepared              prepared
 *     │              ▼         │                    │
 *     │           RUNNING ◀────┘                    │
 *     │           ▲ │   │                           │
 *    stop   resume│ │   └─────stop─────┐            │
 *     │           │ ▼ suspend          │            │
 *     │          SUSPENDED ──stop──┐   │            │
 *     │                            ▼   ▼            │
 *     └──────────────────────────▶ STOPPING ◀───────┘
 *                                   │    ▲
 *                           emptied ▼    │ note begun
 *                                  RELEASING ──epilog due──▶ EPILOG_DUE ──epilog begun──▶ EPILOG
 *                                      │                         │                          │
 *                                      └────────finished─────────┴──────▶ ENDED ◀───────────┘
 *                                                                           │ end safe
 *                                                                           ▼
 *                                                                          DONE
 *
 * Only job/job.c applies events, and does what goes with them. Other modules read the phase through a const pointer. */
#pragma once

#include <stdbool.h>

enum phase {
    PHASE_NONE,            /* in the table only: the event cannot happen then */
    PHASE_SETUP,           /* the user is being looked up and the GPUs' clocks set; nothing is reported or started */
    PHASE_PROLOG,          /* the Prolog runs */
    PHASE_RUNNING,         /* the only phase in which a script, a step, a login or an sbcast may start */
    PHASE_SUSPENDED,       /* its processes are frozen, and its time does not run */
    PHASE_PROLOG_STOPPING, /* it has an outcome, but the Prolog is left to finish */
    PHASE_STOPPING,        /* it has an outcome, and its processes are being ended */
    PHASE_RELEASING,       /* they have gone, and the probe is putting the GPUs back */
    PHASE_EPILOG_DUE,      /* the Epilog waits for the controller to hear that the job is over */
    PHASE_EPILOG,          /* the Epilog runs */
    PHASE_ENDED,           /* JOB_ENDED is in the journal, but a power cut could still lose it */
    PHASE_DONE,            /* the controller or the disk has it */
    PHASES,
};

enum phase_event {
    EVENT_PROLOG_BEGUN,
    EVENT_PREPARED, /* the Prolog has ended, or there is none */
    EVENT_SUSPEND,
    EVENT_RESUME,
    EVENT_STOP,       /* by an order, a limit, a fault or the job's own end; it may come again */
    EVENT_EMPTIED,    /* the last process, step and cgroup have gone */
    EVENT_NOTE_BEGUN, /* a process has been started to tell the owner of a GPU's fault */
    EVENT_EPILOG_DUE,
    EVENT_EPILOG_BEGUN,
    EVENT_FINISHED,
    EVENT_END_SAFE,
    PHASE_EVENTS,
};

/* The table. */
enum phase phase_after(enum phase phase, enum phase_event event);

struct phase_machine;

/* It starts in PHASE_SETUP. */
struct phase_machine *phase_machine_new(void);
void phase_machine_free(struct phase_machine *machine);

/* The one way to change the phase. The table must allow the event. */
void phase_apply(struct phase_machine *machine, enum phase_event event);

enum phase phase_now(const struct phase_machine *machine);
/* Whether the job has an outcome. Once true, it stays so. */
bool phase_is_stopping(const struct phase_machine *machine);
/* Whether the job's end has been reported. */
bool phase_has_ended(const struct phase_machine *machine);
