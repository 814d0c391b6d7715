/* sreport_tables: the figures of sreport's reports on the cluster, its users and its reservations. Each function fills
 * the report's sheet. */
#pragma once

#include "cmd/accounting/sreport_context.h"

bool sreport_utilisation(struct sreport *sreport, struct error *err);
bool sreport_by_account(struct sreport *sreport, struct error *err);
bool sreport_by_qos(struct sreport *sreport, struct error *err);
bool sreport_by_wckey(struct sreport *sreport, struct error *err);
bool sreport_by_user_and_wckey(struct sreport *sreport, struct error *err);
bool sreport_reservations(struct sreport *sreport, struct error *err);
bool sreport_by_user(struct sreport *sreport, struct error *err);
bool sreport_top_users(struct sreport *sreport, struct error *err);
