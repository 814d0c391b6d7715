/* The machine's name service. */
#pragma once

#include "daemon/controller/core/user_cache.h"

/* It needs no context. */
extern const struct name_service nss_name_service;
