/* `berth token`, and checking the token that a new machine shows. Only a digest of each is kept. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"

bool validate_make_token(const struct call *call);
bool handle_make_token(const struct call *call);

/* NULL if no token has that secret. It may have expired. */
const Token *token_find(const struct controller *controller, ProtobufCBinaryData secret);
