/* What one user may take up in a daemon that all users share. */
#pragma once

#include "lib/base/util.h"

/* Requests that have not been answered, and answers that have not been read. */
enum { MAX_HELD_BYTES = 128 << 20 };
#define TOO_MUCH_HELD "your commands have over 128 MiB of requests unanswered or answers unread, which is the limit"

/* A quarter of the files that this process may have open. */
size_t conn_limits_share_of_files(void);
/* The connections of one user to one socket. */
size_t conn_limits_per_user(void);
/* Tells a caller that is one too many why, and closes its descriptor. */
void conn_limits_turn_away(int fd, uint32_t uid);
