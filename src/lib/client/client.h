/* client: a command's connection to the controller.
 *
 * It connects on first use, and only to a cluster that root or the caller started. Calls block. After a failure, the
 * fields below tell whether the controller may have seen the request, so that a command can choose to send it again. */
#pragma once

#include "lib/format/jobs/job_rows.h"
#include "lib/model/config_words.h"
#include "lib/model/record_flags.h"
#include "lib/wire/channel.h"

/* Zeroed means not yet connected. */
struct client {
    struct arena arena; /* holds every answer */
    struct channel channel;
    const char *state; /* the default is found on connecting */
    bool lost;         /* the last call failed because the controller was not there, or went away */
    bool turned_away;  /* and it is known not to have seen the request */
    bool timed_out;
    bool is_public;     /* it is to be told only what anyone may know, whoever runs it */
    int64_t lost_at_ms; /* since when, if a relay says so each time; or 0 */
};

void client_done(struct client *client);

/* The site's job_submit.lua may have lines for the user, which arrive before an answer. A program that submits or
 * changes jobs sets a handler once, to show them. */
typedef void client_message_handler(const char *line, bool is_error);
void client_set_message_handler(client_message_handler *handler);

enum { ANSWER_WAIT_MS = 120000, FOR_EVER = -1 };

/* Connects if need be. */
bool client_send(struct client *client, const Message *request, struct error *err);
/* NULL for a Failure, or any other answer than `kind`. */
Message *client_receive(struct client *client, Message__BodyCase kind, int timeout_ms, struct error *err);
Message *client_call(struct client *client, const Message *request, Message__BodyCase kind, struct error *err);

/* Waits for a controller that has died to be started again. False once the time is up or the cluster is down. */
bool client_await_return(struct client *client, int timeout_ms);

/* Call before asking for what may end the job that this command runs in. The SIGTERM may come before the answer, and
 * is then put off for long enough to report it. */
void client_outlast_own_job(void);

const ClusterInfo *client_describe(struct client *client, struct error *err);
/* The same, but it fails if PrivateData hides one of the `needed` kinds: PRIVATE_NODES or PRIVATE_PARTITIONS. */
const ClusterInfo *client_describe_needing(struct client *client, uint32_t needed, struct error *err);
const GpuList *client_list_gpus(struct client *client, struct error *err);
const AccountList *client_list_accounts(struct client *client, bool with_shares, struct error *err);
const Reservations *client_list_reservations(struct client *client, struct error *err);
/* For --clusters. The cluster's name, or NULL if the list does not include it. */
const char *client_check_cluster(struct client *client, const char *list, struct error *err);

struct job_listing {
    struct job_view view;
    VEC(const JobInfo *) jobs; /* each with its spec */
};

void job_listing_done(struct job_listing *listing);
bool client_list(struct client *client, const Message *request, struct job_listing *listing, struct error *err);
/* The page lasts only for the call. */
typedef void page_visitor(void *context, const struct job_listing *page);
/* For a list that need not be kept whole. */
bool client_visit_pages(struct client *client, const Message *request, page_visitor *visit, void *context,
                        struct error *err);

/* Set `request` and zero the rest. */
struct list_pages {
    const Message *request;
    bool has_begun, is_over;
};

/* For a caller that keeps some pages for longer: appends the jobs of the next page, whose records are put in the
 * arena. Until the list is over, the client can make no other call. */
bool client_list_page(struct client *client, struct list_pages *pages, struct arena *arena, struct job_listing *listing,
                      struct error *err);
