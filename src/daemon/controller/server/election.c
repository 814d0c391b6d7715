/* Which controller leads. One that loses the lead starts afresh, so that nothing of what it believed is left. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/controller/machines/machines.h"
#include "daemon/controller/server/host.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/conf/conf.h"
#include "lib/net/daemon.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/store/lookup.h"

enum { TRY_EVERY_MS = 250, REOPEN_AFTER_MS = 1000, FIRST_WAIT_MS = 30000 };

bool server_write_membership(const struct server *server, const Network *network, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    Membership membership = MEMBERSHIP__INIT;
    Role role = ROLE__INIT;
    struct key32 secret, key;
    if (!key_take(network->secret_key, &secret))
        return FAIL(err, "the leader has not made the cluster's key");
    key = key_public(&secret);
    role.compute = role.login = role.admin = true;
    membership.role = &role;
    membership.secret_key = network->secret_key;
    membership.cluster_key = key_data(&key);
    membership.forwards = server->is_shared;
    VEC_PUSH(&addresses, state_trunk_socket(&arena, server->options.state));
    for (size_t i = 0; server->is_shared && i < network->n_addresses; i++)
        VEC_PUSH(&addresses, network->addresses[i]);
    RECORD_BORROW(&membership, addresses, &addresses);
    return membership_write(server->options.state, &membership, err);
}

static struct cluster *load_config(struct server *server, const Network *network, const struct cluster *earlier,
                                   struct error *err)
{
    SCOPED(problems, problems);
    SCOPED(buf, report);
    struct cluster *cluster = server->io.load_config(server, &problems, network, earlier);
    problems_format(&report, &problems);
    fd_write_all(server->is_ready ? STDERR_FILENO : STDOUT_FILENO, report.data, report.size);
    if (!cluster)
        error_set(err, "the config has %zu error%s", problems.errors, problems.errors == 1 ? "" : "s");
    return cluster;
}

/* Keeps the relay informed, and the first time tells `berth up` that this controller has started. `*cluster` is then
 * the config as it was checked. */
static bool stand_by(struct server *server, struct cluster **cluster, struct error *err)
{
    Network *network = store_read_network(server->io.store, err);
    bool ok = network && server_write_membership(server, network, err);
    if (ok && !server->is_ready) {
        *cluster = load_config(server, network, NULL, err);
        server->broken = !*cluster;
        server->is_ready = true;
        if (*cluster && network_has_other_config(network, *cluster))
            dprintf(STDOUT_FILENO, "berth: warning: the config here differs from the leader's, and would replace it "
                                   "if this controller came to lead\n");
        if (*cluster) {
            log_line("standing by, since another controller leads");
            daemon_ready();
        }
    }
    record_free(network);
    return ok && !server->broken;
}

/* Trouble is an error only while someone is waiting to hear of it. */
static bool win(struct server *server, const char *place, struct cluster **checked, struct error *err)
{
    int64_t began_ms = clock_steady_ms();
    for (struct error last = {0};;) {
        server->io.store = server->io.store ? server->io.store : store_open(place, err);
        enum lead lead = server->io.store ? store_lead(server->io.store, err) : LEAD_FAILED;
        if (lead == LEAD_WON)
            return true;
        if (lead == LEAD_IS_TAKEN && !stand_by(server, checked, err) &&
            (server->broken || (!server->is_ready && clock_steady_ms() - began_ms > FIRST_WAIT_MS)))
            return false;
        if (lead == LEAD_FAILED && !server->is_ready)
            return false;
        if (lead == LEAD_FAILED) {
            if (!streq(last.text, err->text))
                log_line("%s", err->text);
            last = *err;
            store_close(server->io.store);
            server->io.store = NULL;
        }
        poll(NULL, 0, lead == LEAD_FAILED ? REOPEN_AFTER_MS : TRY_EVERY_MS);
    }
}

struct cluster *server_win_store(struct server *server, struct error *err)
{
    SCOPED(arena, arena);
    struct cluster *checked = NULL, *cluster = NULL;
    const char *url = conf_find_store(&arena, server->options.conf, server->options.emulate);
    server->is_ready = server->options.was_deposed;
    if (!url || (server->options.was_deposed && !*url)) {
        cluster_free(load_config(server, NULL, NULL, err));
        if (url)
            error_set(err, "StateStore has been taken out of the config");
        return NULL;
    }
    server->is_shared = *url != '\0';
    Network *network = win(server, text_or(url, path_join(&arena, server->options.state, "berth.db")), &checked, err)
                           ? store_read_network(server->io.store, err)
                           : NULL;
    if (network)
        cluster = load_config(server, network, NULL, err);
    if (network && !cluster && checked) /* the files have been broken since */
        cluster = load_config(server, network, checked, err);
    if (cluster && server->is_shared && network_has_other_config(network, cluster))
        log_line("the config here differs from the last leader's");
    if (cluster && server->is_shared)
        log_line("leading");
    cluster_free(checked);
    record_free(network);
    return cluster;
}

void server_check_lead(struct server *server)
{
    SCOPED(arena, arena);
    if (store_leads(server->io.store))
        return;
    log_line("stepping down, since the StateStore has not confirmed that this controller leads");
    const char *path = path_join(&arena, path_of_programs(&arena), "berth-controller");
    if (!server->stopping)
        execl(path, path, server->options.state, server->options.conf, "--deposed", NULL);
    _exit(!server->stopping);
}
