/* sreport_layout: how a report is printed: its heading, and its columns as Slurm sizes and titles them. */
#pragma once

#include "cmd/accounting/sreport_context.h"

enum report_kind { REPORT_CLUSTER, REPORT_JOB, REPORT_RESERVATION, REPORT_USER };

struct report_layout {
    enum report_kind kind;
    const char *title;                    /* NULL for the top users */
    const char *before_tres, *after_tres; /* its default fields, round TresName */
    bool has_energy;                      /* among those, unless resources are named */
    bool hides_seconds;                   /* of the period, in its heading */
};

/* Call before the figures are worked out, so that a bad format costs no question. */
bool sreport_choose_columns(const struct sreport *sreport, const struct report_layout *layout, struct columns *columns,
                            struct error *err);
void sreport_print(struct sreport *sreport, const struct report_layout *layout, struct columns *columns);
/* For docs/slurm-table.md. */
void sreport_print_fields(void);
