/* All that a broker will do. It is root's side of privilege separation, so it believes nothing that it is sent: the
 * process at the other end has been reading the network.
 *
 * lib/privsep/broker.h says what each call is for. */
#pragma once

#include "lib/base/util.h"

/* Which calls a line allows. */
enum line_role { LINE_CONTROLLER = 1, LINE_RELAY = 2, LINE_TUNNEL = 4 };

struct broker;

struct broker *broker_new(const char *state);
void broker_free(struct broker *broker);

/* Takes one request from the line, and answers it. It never waits for the other end. A packet that is not a whole
 * request is dropped. */
void broker_serve(struct broker *broker, int line, enum line_role role);

/* The broker's end of the tunnels' line; -1 until a relay has asked for that. */
int broker_tunnel_line(const struct broker *broker);
