/* The one way to start a process for the job. stages.h says what happens in it.
 *
 * A child holds no descriptor but its three streams and those that it was started to keep. The rest are closed before
 * it can block, so a child that hangs never keeps one of the supervisor's sockets open. */
#pragma once

#include "daemon/supervisor/core/user_search.h"
#include "daemon/supervisor/spawn/stages.h"

struct job_spawner;

struct job_spawner *job_spawner_new(const struct run *run, struct confine *confine);
void job_spawner_free(struct job_spawner *spawner);

/* This must have succeeded before any of the user's processes is started. False if the name service fails. */
bool job_spawner_take_user(struct job_spawner *spawner, const struct user_search *search, struct error *err);
const struct user *job_spawner_user(const struct job_spawner *spawner);

/* Takes over the descriptor of the mount namespace that the user's processes join; or -1 for none. */
void job_spawner_set_namespace(struct job_spawner *spawner, int fd);
int job_spawner_namespace(const struct job_spawner *spawner);

/* Takes over the socket of the job's PAM session, whose limits the user's programs then start from. */
void job_spawner_set_session(struct job_spawner *spawner, int fd, const struct session_limits *limits);
/* For the programs that start from now on. */
void job_spawner_set_display(struct job_spawner *spawner, const struct job_display *display);
const struct job_display *job_spawner_display(const struct job_spawner *spawner);

/* These two call each plugin's function of that name. */
bool job_spawner_job_init(struct job_spawner *spawner, struct error *err);
bool job_spawner_job_exit(struct job_spawner *spawner);

/* Returns the child's id without waiting for any stage, or -1 with errno set. For a site's hook it returns 0, since
 * that is no child. */
pid_t job_spawn(const struct job_spawner *spawner, const struct job_process *process);
