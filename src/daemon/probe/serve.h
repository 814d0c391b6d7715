/* serve: the probe's loop: the agent's questions, supervisors' claims, a round of readings every few seconds, and a
 * look at the shared cards each second.
 *
 * The probe is the only process that calls a vendor's library, so that a driver that hangs stops nothing else. It
 * outlives the agent for as long as a job has a GPU. Only processes of its own user may talk to it. */
#pragma once

/* Returns the exit status. */
int probe_serve(const char *dir, int listener);
