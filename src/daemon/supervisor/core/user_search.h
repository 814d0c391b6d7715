/* Looking the job's user up on a thread, so that the supervisor obeys orders while the name service hangs.
 *
 * The thread has gone by the time that the search has succeeded, so it is then safe to fork. */
#pragma once

#include "daemon/supervisor/core/recent_users.h"
#include "lib/base/poller.h"

struct user_search;

/* Loads the name service's libraries, while no job is waiting. If that hangs, the process is ended. */
void user_search_warm_up(void);
/* As user_look_up(). A service that is well has answered by the time that this returns. */
struct user_search *user_search_begin(struct recent_users *recent, uid_t uid, gid_t gid, bool has_name);
/* Waits for the thread. Does nothing for NULL. */
void user_search_free(struct user_search *search);

void user_search_watch(struct user_search *search, struct poller *poller);
/* Whether the service has answered, or has been given up on. */
bool user_search_is_over(struct user_search *search);
/* For a search that is over. What `user` points to lasts as long as the search. */
bool user_search_result(const struct user_search *search, struct user *user, struct error *err);
