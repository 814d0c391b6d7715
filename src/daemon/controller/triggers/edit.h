/* strigger --set, --get and --clear. */
#pragma once

#include "daemon/controller/auth/call.h"

call_stage validate_set_trigger, authorize_set_trigger, handle_set_trigger;
call_stage validate_clear_triggers, handle_clear_triggers;
call_stage handle_list_triggers;
