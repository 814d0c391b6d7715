#include "daemon/controller/server/election.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/controller/machines/config_digest.h"
#include "daemon/controller/server/config_files.h"
#include "daemon/controller/server/own_membership.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/net/daemon.h"
#include "lib/statedir/paths.h"
#include "lib/store/lookup.h"

enum { TRY_EVERY_MS = 250, REOPEN_AFTER_MS = 1000, FIRST_WAIT_MS = 30000 };

struct election {
    const struct server_options *options;
    struct run_as *run_as;
    char *url;
    struct store *store;
    struct cluster *checked; /* the config as a standby found it when it started; or NULL */
    bool is_awaited;         /* `berth up` has yet to hear whether this controller has started */
    bool is_retired;
};

struct election *election_new(const struct server_options *options, struct run_as *run_as)
{
    struct election *election = xcalloc(1, sizeof(*election));
    *election = (struct election){.options = options, .run_as = run_as, .is_awaited = !options->was_deposed};
    return election;
}

void election_free(struct election *election)
{
    if (!election)
        return;
    store_close(election->store);
    cluster_free(election->checked);
    free(election->url);
    free(election);
}

static struct cluster *load_config(const struct election *election, const Network *network,
                                   const struct cluster *earlier, struct error *err)
{
    SCOPED(problems, problems);
    SCOPED(buf, report);
    log_reopen();
    struct cluster *cluster = config_files_load(election->options, &problems, network, earlier);
    problems_format(&report, &problems);
    fd_write_all(election->is_awaited ? STDOUT_FILENO : STDERR_FILENO, report.data, report.size);
    if (!cluster)
        error_set(err, "the config has %zu error%s", problems.errors, problems.errors == 1 ? "" : "s");
    return cluster;
}

/* Checks the config, and tells `berth up` that this controller has started. */
static bool announce_standby(struct election *election, const Network *network, struct error *err)
{
    election->checked = load_config(election, network, NULL, err);
    if (!election->checked)
        return false;
    if (network_has_other_config(network, election->checked))
        dprintf(STDOUT_FILENO, "berth: warning: the config here differs from the leader's, and would replace it "
                               "if this controller came to lead\n");
    log_line("standing by, since another controller leads");
    daemon_ready();
    election->is_awaited = false;
    return true;
}

/* Keeps this machine's relay informed. A leader that has only just won may not have stored the cluster's key yet, so
 * trouble with that is borne for a while. False if the controller cannot start. */
static bool stand_by(struct election *election, int64_t began_ms, struct error *err)
{
    Network *network = store_read_network(election->store, err);
    bool is_informed = network && own_membership_write(election->options->state, network, true, err);
    bool goes_on = true;
    if (election->is_awaited && is_informed)
        goes_on = announce_standby(election, network, err);
    else if (election->is_awaited)
        goes_on = clock_steady_ms() - began_ms <= FIRST_WAIT_MS;
    record_free(network);
    return goes_on;
}

static enum lead try_to_lead(struct election *election, const char *place, struct error *err)
{
    if (!election->store)
        election->store = store_open(place, err);
    return election->store ? store_lead(election->store, err) : LEAD_FAILED;
}

/* Trouble with the store is an error only while someone is waiting to hear of it. */
static bool await_lead(struct election *election, const char *place, struct error *err)
{
    int64_t began_ms = clock_steady_ms();
    struct error logged = {0};
    for (;;) {
        enum lead lead = try_to_lead(election, place, err);
        if (lead == LEAD_WON)
            return true;
        if (lead == LEAD_IS_TAKEN) {
            if (!stand_by(election, began_ms, err))
                return false;
            poll(NULL, 0, TRY_EVERY_MS);
            continue;
        }
        if (election->is_awaited)
            return false;
        if (!streq(logged.text, err->text))
            log_line("%s", err->text);
        logged = *err;
        store_close(election->store);
        election->store = NULL;
        poll(NULL, 0, REOPEN_AFTER_MS);
    }
}

static bool find_store(struct election *election, struct error *err)
{
    SCOPED(arena, arena);
    const struct server_options *options = election->options;
    const char *url = conf_find_store(&arena, options->conf, options->emulate);
    if (!url) {
        cluster_free(load_config(election, NULL, NULL, err)); /* which says what is wrong */
        return false;
    }
    if (options->was_deposed && !*url)
        return FAIL(err, "StateStore has been taken out of the config");
    election->url = xstrdup(url);
    return true;
}

static struct cluster *load_as_leader(const struct election *election, struct error *err)
{
    Network *network = store_read_network(election->store, err);
    if (!network)
        return NULL;
    struct cluster *cluster = load_config(election, network, NULL, err);
    if (!cluster && election->checked) /* the files have been broken since */
        cluster = load_config(election, network, election->checked, err);
    if (cluster && *election->url) {
        if (network_has_other_config(network, cluster))
            log_line("the config here differs from the last leader's");
        log_line("leading");
    }
    record_free(network);
    return cluster;
}

struct cluster *election_win(struct election *election, struct error *err)
{
    SCOPED(arena, arena);
    if (!find_store(election, err))
        return NULL;
    const char *url = election->url;
    if (*url && store_uses_tcp(url) && !run_as_prepare_for_network(election->run_as, url, NULL, err))
        return NULL;
    if (!await_lead(election, *url ? url : state_database_file(&arena, election->options->state), err))
        return NULL;
    struct cluster *cluster = load_as_leader(election, err);
    cluster_free(election->checked);
    election->checked = NULL;
    return cluster;
}

struct store *election_store(const struct election *election)
{
    return election->store;
}

const char *election_store_url(const struct election *election)
{
    return election->url;
}

/* The line to the broker goes along, since a process that has given up root cannot start another. */
static _Noreturn void start_afresh(const struct election *election)
{
    SCOPED(arena, arena);
    const char *program = path_join(&arena, path_of_programs(&arena), "berth-controller");
    const char *line = NULL;
    int broker = run_as_broker(election->run_as);
    if (broker >= 0 && fcntl(broker, F_SETFD, 0) == 0)
        line = arena_printf(&arena, "%d", broker);
    execl(program, program, election->options->state, election->options->conf, "--deposed", line, NULL);
    _exit(1);
}

void election_check(struct election *election)
{
    if (store_leads(election->store))
        return;
    log_line("stepping down, since the StateStore has not confirmed that this controller leads");
    if (election->is_retired)
        _exit(0);
    start_afresh(election);
}

void election_retire(struct election *election)
{
    election->is_retired = true;
}
