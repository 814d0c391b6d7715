#include "lib/client/client.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/statedir/paths.h"
#include "lib/wire/features.h"
#include "lib/wire/socket.h"

enum { RETRY_MS = 100 };

void client_done(struct client *client)
{
    channel_done(&client->channel);
    arena_done(&client->arena);
}

static bool connect_once(struct client *client, struct error *err)
{
    SCOPED(arena, arena);
    if (!client->state)
        client->state = state_dir_to_use(&client->arena);
    int fd = socket_connect(state_controller_socket(&arena, client->state));
    client->lost = fd < 0 && (errno == ENOENT || errno == ECONNREFUSED);
    if (client->lost)
        return REFUSE(err, ERR_NO_CONTACT,
                      "no cluster is running in %s; start one with `berth up`, or set BERTH_STATE to another's folder",
                      client->state);
    if (fd < 0)
        return REFUSE(err, ERR_NO_CONTACT, "cannot reach the cluster in %s: %s", client->state, strerror(errno));
    if (!socket_peer_is_trusted(fd)) {
        close(fd);
        return REFUSE(err, ERR_ACCESS_DENIED,
                      "the cluster in %s was started by another user without root, so it serves only them",
                      client->state);
    }
    channel_open(&client->channel, fd);
    if (!client->is_public)
        return true;
    channel_send(&client->channel, EMPTY_MESSAGE(GO_PUBLIC, go_public));
    if (client_receive(client, MESSAGE__BODY_DONE, ANSWER_WAIT_MS, err))
        return true;
    channel_done(&client->channel);
    return false;
}

bool client_send(struct client *client, const Message *request, struct error *err)
{
    if (protobuf_c_message_get_packed_size(&request->base) > LARGEST_MESSAGE)
        return FAIL(err, "The request is over the limit of 32 MiB");
    if (!client->channel.is_open && !connect_once(client, err))
        return false;
    channel_send(&client->channel, request);
    return true;
}

static client_message_handler *message_handler;

void client_set_message_handler(client_message_handler *handler)
{
    message_handler = handler;
}

static void pass_on(struct client *client, const Said *said)
{
    SCOPED(words, lines);
    if (!message_handler)
        return;
    text_split(&client->arena, said->lines, "\n", &lines);
    VEC_EACH (line, &lines)
        message_handler(*line, said->is_error);
}

static Message *receive_any(struct client *client, struct arena *arena, int timeout_ms, struct error *err)
{
    Message *answer;
    while ((answer = channel_receive(&client->channel, arena, timeout_ms)) && answer->body_case == MESSAGE__BODY_SAID)
        pass_on(client, answer->said);
    client->timed_out = !answer && !client->channel.fault && errno == ETIMEDOUT;
    bool is_away = answer && answer->body_case == MESSAGE__BODY_FAILURE && answer->failure->away;
    client->turned_away = is_away;
    client->lost = is_away || (!answer && !client->channel.fault && !client->timed_out);
    if (!client->lost)
        client->lost_at_ms = 0;
    else if (!is_away || !client->lost_at_ms)
        client->lost_at_ms = clock_steady_ms();
    if (answer && answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    else if (answer)
        return features_check(answer, "this command", err) ? answer : NULL;
    else if (client->channel.fault)
        error_set(err, "Cannot understand the controller: %s", client->channel.fault);
    else
        error_set(err, "Unable to contact slurm controller (%s)",
                  client->lost ? "it went away before answering" : "it does not answer");
    if (client->lost)
        channel_done(&client->channel);
    return NULL;
}

Message *client_receive(struct client *client, Message__BodyCase kind, int timeout_ms, struct error *err)
{
    Message *answer = receive_any(client, &client->arena, timeout_ms, err);
    if (answer && answer->body_case != kind) {
        error_set(err, "Unexpected message received");
        return NULL;
    }
    return answer;
}

Message *client_call(struct client *client, const Message *request, Message__BodyCase kind, struct error *err)
{
    return client_send(client, request, err) ? client_receive(client, kind, ANSWER_WAIT_MS, err) : NULL;
}

bool client_await_return(struct client *client, int timeout_ms)
{
    struct error unused;
    int64_t start = client->lost_at_ms ? client->lost_at_ms : clock_steady_ms();
    while (client->lost && cluster_is_started(client->state) &&
           (timeout_ms == FOR_EVER || clock_steady_ms() - start < timeout_ms)) {
        poll(NULL, 0, RETRY_MS);
        if (connect_once(client, &unused))
            return true;
    }
    return false;
}

static void on_grace_over(UNUSED int number)
{
    signal(SIGTERM, SIG_DFL);
    raise(SIGTERM);
}

static void on_terminate(UNUSED int number)
{
    enum { GRACE_S = 5 };
    signal(SIGTERM, SIG_IGN);
    alarm(GRACE_S);
}

void client_outlast_own_job(void)
{
    if (!getenv("SLURM_JOB_ID"))
        return;
    signal(SIGALRM, on_grace_over);
    signal(SIGTERM, on_terminate);
}

const ClusterInfo *client_describe(struct client *client, struct error *err)
{
    const Message *answer = client_call(client, EMPTY_MESSAGE(DESCRIBE, describe), MESSAGE__BODY_CLUSTER, err);
    return answer ? answer->cluster : NULL;
}

const ClusterInfo *client_describe_needing(struct client *client, uint32_t needed, struct error *err)
{
    const ClusterInfo *cluster = client_describe(client, err);
    for (size_t i = 0; cluster && i < cluster->n_hidden_kinds; i++) {
        if (!(needed & flags_parse(&private_data_words, cluster->hidden_kinds[i])))
            continue;
        (void)REFUSE(err, ERR_ACCESS_DENIED, "the site shows its %s only to operators (PrivateData)",
                     cluster->hidden_kinds[i]);
        return NULL;
    }
    return cluster;
}

const char *client_check_cluster(struct client *client, const char *list, struct error *err)
{
    const ClusterInfo *cluster = client_describe(client, err);
    if (!cluster)
        return NULL;
    if (strcaseeq(list, "all") || list_has_ignoring_case(list, cluster->name))
        return cluster->name;
    error_set(err, "'%s' can't be reached now, or it is an invalid entry for --cluster", list);
    error_hint(err, "this cluster is %s", cluster->name);
    return NULL;
}

void job_listing_done(struct job_listing *listing)
{
    VEC_FREE(&listing->jobs);
}

static bool ask_for_page(struct client *client, const Message *request, Bookmark *from, struct error *err)
{
    if (request->body_case == MESSAGE__BODY_LIST_HISTORY) {
        ListHistory page = *request->list_history;
        page.paged = true;
        page.from_id = from ? from->job_id : 0;
        page.last_id = from ? from->last_id : 0;
        return client_send(client, MESSAGE(LIST_HISTORY, list_history, &page), err);
    }
    ListJobs page = *request->list_jobs;
    page.paged = true;
    page.from = from;
    return client_send(client, MESSAGE(LIST_JOBS, list_jobs, &page), err);
}

/* `*capacity` is 0 while the job's steps are still those of its first entry. */
static void add_steps(struct arena *arena, JobInfo *job, const JobInfo *more, size_t *capacity)
{
    size_t count = job->n_steps + more->n_steps;
    if (count > *capacity) {
        *capacity = 2 * count;
        Step **steps = ARENA_NEW(arena, Step *, *capacity);
        for (size_t i = 0; i < job->n_steps; i++)
            steps[i] = job->steps[i];
        job->steps = steps;
    }
    for (size_t i = 0; i < more->n_steps; i++)
        job->steps[job->n_steps++] = more->steps[i];
}

/* What carries over from one part of a list to the next. */
struct list_reader {
    JobSpec *spec;        /* the list leaves out a spec that is the same as the last */
    size_t step_capacity; /* of the last job, whose steps may go on in further entries */
    bool forgets_pages;   /* so each must have its first spec */
};

static void take_jobs(struct arena *arena, struct list_reader *reader, const JobList *list, struct job_listing *listing)
{
    listing->view.cluster = list->cluster;
    for (size_t i = 0; i < list->n_jobs; i++) {
        JobInfo *info = list->jobs[i];
        if (info->continues && listing->jobs.count) {
            JobInfo *last = (JobInfo *)listing->jobs.items[listing->jobs.count - 1];
            add_steps(arena, last, info, &reader->step_capacity);
        } else {
            reader->step_capacity = 0;
        }
        if (info->spec) {
            reader->spec = info->spec;
            spec_upgrade_flags(info->spec, true); /* the history is sent as it was stored */
        }
        info->spec = reader->spec;
        if (info->job && info->spec)
            VEC_PUSH(&listing->jobs, info);
    }
}

/* A page is any number of JobLists, and then a message of another kind. The next page is asked for as soon as it is
 * known that there is one. */
static bool receive_page(struct client *client, struct list_pages *pages, struct list_reader *reader,
                         struct arena *arena, struct job_listing *listing, struct error *err)
{
    if (!pages->has_begun && !ask_for_page(client, pages->request, NULL, err))
        return false;
    pages->has_begun = pages->is_over = true;
    for (const Message *answer; (answer = receive_any(client, arena, ANSWER_WAIT_MS, err));) {
        if (answer->body_case != MESSAGE__BODY_JOB_LIST) {
            listing->view.now = clock_wall_ms() / 1000;
            return true;
        }
        if (answer->job_list->next) {
            if (reader->forgets_pages)
                answer->job_list->next->spec_id = 0;
            if (!ask_for_page(client, pages->request, answer->job_list->next, err))
                return false;
            pages->is_over = false;
        }
        take_jobs(arena, reader, answer->job_list, listing);
    }
    return false;
}

bool client_list(struct client *client, const Message *request, struct job_listing *listing, struct error *err)
{
    struct list_reader reader = {0};
    struct list_pages pages = {.request = request};
    while (!pages.is_over)
        if (!receive_page(client, &pages, &reader, &client->arena, listing, err))
            return false;
    return true;
}

bool client_list_page(struct client *client, struct list_pages *pages, struct arena *arena, struct job_listing *listing,
                      struct error *err)
{
    return receive_page(client, pages, &(struct list_reader){.forgets_pages = true}, arena, listing, err);
}

bool client_visit_pages(struct client *client, const Message *request, page_visitor *visit, void *context,
                        struct error *err)
{
    for (struct list_pages pages = {.request = request}; !pages.is_over;) {
        SCOPED(arena, arena);
        SCOPED(job_listing, page);
        if (!client_list_page(client, &pages, &arena, &page, err))
            return false;
        visit(context, &page);
    }
    return true;
}

/* If a node is slow to read its GPUs, the list goes without its figures. */
const GpuList *client_list_gpus(struct client *client, struct error *err)
{
    enum { READING_WAIT_MS = 5000 };
    ListGpus request = LIST_GPUS__INIT;
    request.fresh = true;
    if (!client_send(client, MESSAGE(LIST_GPUS, list_gpus, &request), err))
        return NULL;
    const Message *answer = client_receive(client, MESSAGE__BODY_GPU_LIST, READING_WAIT_MS, err);
    request.fresh = false;
    if (!answer && client->timed_out) {
        channel_done(&client->channel); /* or the first answer might still come */
        answer = client_call(client, MESSAGE(LIST_GPUS, list_gpus, &request), MESSAGE__BODY_GPU_LIST, err);
    }
    return answer ? answer->gpu_list : NULL;
}

const AccountList *client_list_accounts(struct client *client, bool with_shares, struct error *err)
{
    const Message *answer =
        client_call(client, MESSAGE(LIST_ACCOUNTS, list_accounts, with_shares), MESSAGE__BODY_ACCOUNT_LIST, err);
    return answer ? answer->account_list : NULL;
}

const Reservations *client_list_reservations(struct client *client, struct error *err)
{
    const Message *answer =
        client_call(client, EMPTY_MESSAGE(LIST_RESERVATIONS, list_reservations), MESSAGE__BODY_RESERVATIONS, err);
    return answer ? answer->reservations : NULL;
}
