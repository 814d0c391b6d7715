/* The machine's name service. */
#pragma once

#include "controller/directory.h"

/* It needs no context. */
extern const struct name_service nss_name_service;
