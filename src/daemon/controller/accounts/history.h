/* sacct's and sreport's questions. They are narrowed here to what the caller may see, and answered from the store, away
 * from the controller's loop. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_list_history(const struct call *call);
bool handle_list_history(const struct call *call);

bool validate_list_usage(const struct call *call);
bool authorize_list_usage(const struct call *call);
bool handle_list_usage(const struct call *call);

/* Whose the job is becomes known only where it is read, so the caller is checked there. */
bool handle_read_kept(const struct call *call);

bool authorize_list_transactions(const struct call *call);
bool handle_list_transactions(const struct call *call);
