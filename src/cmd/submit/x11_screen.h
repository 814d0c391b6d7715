/* x11_screen: the user's own display, as DISPLAY and xauth tell of it.
 *
 * Its cookie goes nowhere but to that display. A job is given another, which is made up, and each connection's first
 * bytes are checked for that one and then changed, as ssh does. */
#pragma once

#include <netdb.h>

#include "lib/launch/x11.h"
#include "lib/wire/channel.h"

struct screen {
    char host[NI_MAXHOST]; /* "" for a Unix socket */
    uint32_t number;
    uint8_t cookie[X11_COOKIE_SIZE];
};

/* The error is in Slurm's words. */
bool screen_find(struct screen *screen, struct error *err);

/* Reads a program's first bytes from `line`. If they have the job's cookie, it connects `server`, and queues them there
 * with the real one. */
bool screen_admit(const struct screen *screen, const uint8_t *jobs_cookie, struct channel *line, struct channel *server,
                  struct error *err);
