/* Statements on PostgreSQL. */
#include "lib/store/postgres.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <endian.h>
#include <stdio.h>

#include "lib/base/dates.h"

/* Opened only by a site that uses it: with Kerberos and LDAP, it takes longer to load than the controller to start. */
// clang-format off
#define CALLS(X)                                                                                                   \
    X(PQclear) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQenterPipelineMode) X(PQerrorMessage)  \
    X(PQexec) X(PQexecParams) X(PQexitPipelineMode) X(PQfinish) X(PQgetResult) X(PQgetisnull) X(PQgetlength)       \
    X(PQgetvalue) X(PQntuples) X(PQpipelineSync) X(PQreset) X(PQresultErrorMessage) X(PQresultStatus)              \
    X(PQsendPrepare) X(PQsendQueryPrepared) X(PQstatus)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    CALLS(DECLARE)
} pq;

enum { BYTEA = 17, INT8 = 20, PARAMETERS = 2 + MAX_NUMBERS, MAX_UNANSWERED = 1000, BINARY = 1 };

static const Oid types[PARAMETERS] = {BYTEA, BYTEA, INT8, INT8, INT8, INT8, INT8, INT8};
static const int formats[PARAMETERS] = {BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY};

static bool load_library(struct error *err)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW);
    bool whole = library;
#define FIND(name) whole = whole && (pq.name = (__typeof__(pq.name))dlsym(library, #name));
    CALLS(FIND)
    return whole || FAIL_HINTED(err, "StateStore needs PostgreSQL's client library, version 14 or later",
                                "on Debian it is libpq5 (%s)", dlerror());
}

struct parameters {
    uint64_t numbers[MAX_NUMBERS];
    const char *data[PARAMETERS];
    int sizes[PARAMETERS];
};

static void parameters_fill(struct parameters *parameters, const struct values *values)
{
    *parameters = (struct parameters){.data = {values->record, values->name},
                                      .sizes = {(int)values->size, values->name ? (int)strlen(values->name) : 0}};
    for (size_t i = 0; i < MAX_NUMBERS; i++) {
        parameters->numbers[i] = htobe64((uint64_t)values->numbers[i]);
        parameters->data[2 + i] = (const char *)&parameters->numbers[i];
        parameters->sizes[2 + i] = sizeof(uint64_t);
    }
}

static const char *translate(struct arena *arena, const char *sql)
{
    char *text = arena_strdup(arena, sql);
    for (char *mark = text; (mark = strchr(mark, '?'));)
        *mark = '$';
    return text;
}

bool postgres_is_broken(const struct db *db)
{
    return pq.PQstatus(((const struct postgres *)db)->connection) != CONNECTION_OK;
}

/* Keeps the first cause. */
static bool fail(struct postgres *postgres, const PGresult *result)
{
    if (!postgres->failed)
        db_fail(&postgres->db,
                text_or(result ? pq.PQresultErrorMessage(result) : "", pq.PQerrorMessage(postgres->connection)));
    return false;
}

static bool is_good(struct postgres *postgres, const PGresult *result)
{
    ExecStatusType status = pq.PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || fail(postgres, result);
}

static void extend_lease(struct postgres *postgres, int64_t asked_at_ms)
{
    postgres->lease_end_ms = postgres_is_broken(&postgres->db) ? 0 : asked_at_ms + LEASE_MS;
}

bool postgres_run(struct postgres *postgres, const char *sql)
{
    int64_t asked_at_ms = clock_steady_ms();
    PGresult *result = pq.PQexec(postgres->connection, sql);
    bool ok = is_good(postgres, result);
    pq.PQclear(result);
    extend_lease(postgres, asked_at_ms);
    return ok;
}

/* Each statement's result is followed by a NULL, so two in a row mean that no more will come. */
static bool await_answers(struct postgres *postgres)
{
    int64_t asked_at_ms = clock_steady_ms();
    bool synced = false;
    for (int nulls = pq.PQpipelineSync(postgres->connection) == 1 ? 0 : 2; !synced && nulls < 2;) {
        PGresult *result = pq.PQgetResult(postgres->connection);
        nulls = result ? 0 : nulls + 1;
        synced = result && pq.PQresultStatus(result) == PGRES_PIPELINE_SYNC;
        postgres->failed |= result && !synced && !is_good(postgres, result);
        pq.PQclear(result);
    }
    postgres->failed |= !synced && !fail(postgres, NULL);
    postgres->unanswered = 0;
    extend_lease(postgres, synced ? asked_at_ms : -LEASE_MS);
    return !postgres->failed;
}

/* A whole batch travels without waiting, and costs one round trip. */
static bool change(struct db *db, const char *sql, const struct values *values)
{
    SCOPED(arena, arena);
    struct postgres *postgres = (struct postgres *)db;
    struct parameters parameters;
    char name[32];
    snprintf(name, sizeof(name), "%p", (const void *)sql);
    if (!map_get_text(&postgres->prepared, name)) {
        pq.PQsendPrepare(postgres->connection, name, translate(&arena, sql), PARAMETERS, types);
        map_put_text(&postgres->prepared, name, postgres);
    }
    parameters_fill(&parameters, values);
    if (pq.PQsendQueryPrepared(postgres->connection, name, PARAMETERS, parameters.data, parameters.sizes, formats,
                               BINARY) != 1)
        postgres->failed = !fail(postgres, NULL);
    return !postgres->failed && (++postgres->unanswered < MAX_UNANSWERED || await_answers(postgres));
}

/* The lock on the epoch's row makes a new leader wait for this transaction. With no such row, it divides by zero. */
static bool begin(struct db *db)
{
    struct postgres *postgres = (struct postgres *)db;
    pthread_mutex_lock(&postgres->lock);
    pq.PQenterPipelineMode(postgres->connection);
    return change(db, "BEGIN", NUMBERS(0)) &&
           change(db, "SELECT 1 / count(*) FROM (SELECT FROM berth_leader WHERE epoch = ?3 FOR SHARE) AS still_leads",
                  NUMBERS(postgres->epoch));
}

static bool end(struct db *db, bool commits)
{
    struct postgres *postgres = (struct postgres *)db;
    bool sent = commits && change(db, "COMMIT", NUMBERS(0)), committed = await_answers(postgres) && sent;
    pq.PQexitPipelineMode(postgres->connection);
    if (!committed) {
        postgres->failed = true;
        map_done(&postgres->prepared); /* some may have been skipped */
        if (!postgres_run(postgres, "ROLLBACK; DEALLOCATE ALL") || strstr(db->trouble, "division by zero"))
            postgres->beats = false;
    }
    postgres->failed = false;
    pthread_mutex_unlock(&postgres->lock);
    return committed;
}

struct rows {
    PGresult *result;
    int row;
};

/* To bind parameters takes a snapshot, after which BEGIN could not choose its kind. */
static PGresult *ask(struct postgres *postgres, const char *sql, const struct values *values)
{
    SCOPED(arena, arena);
    struct parameters parameters;
    parameters_fill(&parameters, values);
    return pq.PQexecParams(postgres->connection, translate(&arena, sql), strchr(sql, '?') ? PARAMETERS : 0, types,
                           parameters.data, parameters.sizes, formats, BINARY);
}

static void *open_rows(struct db *db, const char *sql, const struct values *values, UNUSED bool once)
{
    struct postgres *postgres = (struct postgres *)db;
    PGresult *result = ask(postgres, sql, values);
    if (postgres->reconnects && postgres_is_broken(db)) {
        pq.PQclear(result);
        pq.PQreset(postgres->connection);
        result = ask(postgres, sql, values);
    }
    if (!is_good(postgres, result)) {
        pq.PQclear(result);
        return NULL;
    }
    struct rows *rows = xcalloc(1, sizeof(*rows));
    *rows = (struct rows){result, -1};
    return rows;
}

static int next_row(UNUSED struct db *db, void *context)
{
    struct rows *rows = context;
    return ++rows->row < pq.PQntuples(rows->result);
}

static const void *bytes(void *context, int column, size_t *size)
{
    const struct rows *rows = context;
    *size = (size_t)pq.PQgetlength(rows->result, rows->row, column);
    return pq.PQgetisnull(rows->result, rows->row, column) ? NULL : pq.PQgetvalue(rows->result, rows->row, column);
}

/* A boolean or an integer of any width. Only one of 64 bits may be negative. */
static int64_t number(void *rows, int column)
{
    size_t size;
    uint64_t value = 0;
    const uint8_t *digits = bytes(rows, column, &size);
    for (size_t i = 0; digits && i < size; i++)
        value = value << 8 | digits[i];
    return (int64_t)value;
}

static void close_rows(void *rows, UNUSED bool once)
{
    pq.PQclear(((struct rows *)rows)->result);
    free(rows);
}

static void close_db(struct db *db)
{
    struct postgres *postgres = (struct postgres *)db;
    postgres->beats = false;
    if (postgres->epoch)
        pthread_join(postgres->heart, NULL);
    pq.PQfinish(postgres->connection);
    map_done(&postgres->prepared);
    pthread_mutex_destroy(&postgres->lock);
    free(postgres);
}

static bool is_this_machine(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return *host == '/' || *host == '@' || list_has("localhost,::1", host);
}

/* libpq's own message would quote the URL, with any password. */
static bool find_if_remote(const char *url, bool *remote, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, hosts);
    PQconninfoOption *options = pq.PQconninfoParse(url, NULL);
    if (!options)
        return FAIL_HINTED(err, "StateStore is not a PostgreSQL URL, or has a parameter that libpq does not know",
                           "write postgresql://USER@HOST/DATABASE");
    /* What the URL leaves out comes from a service file, which could name any host, or from a variable. */
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        const char *value = option->val || !option->envvar ? option->val : getenv(option->envvar);
        if (list_has("host,hostaddr", option->keyword))
            text_split(&arena, text_or(value, ""), ",", &hosts);
        *remote |= streq(option->keyword, "service") && value;
    }
    pq.PQconninfoFree(options);
    VEC_EACH (host, &hosts)
        *remote |= !is_this_machine(*host);
    return true;
}

bool postgres_uses_tcp(const char *url)
{
    SCOPED(arena, arena);
    SCOPED(words, hosts);
    PQconninfoOption *options = load_library(&(struct error){0}) ? pq.PQconninfoParse(url, NULL) : NULL;
    if (!options)
        return true;
    bool tcp = false;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        const char *value = option->val || !option->envvar ? option->val : getenv(option->envvar);
        if (list_has("host,hostaddr", option->keyword))
            text_split(&arena, text_or(value, ""), ",", &hosts);
        tcp |= streq(option->keyword, "service") && value;
    }
    pq.PQconninfoFree(options);
    VEC_EACH (host, &hosts)
        tcp |= **host != '/' && **host != '@';
    return tcp;
}

static PGconn *connect_to(const char *url, bool remote)
{
    /* What the URL says overrides all that comes before it. */
    const char *const settings[][2] = {{"sslmode", remote ? "verify-full" : "prefer"},
                                       {"ssl_min_protocol_version", "TLSv1.3"},
                                       {"gssencmode", "disable"},
                                       {"target_session_attrs", "read-write"},
                                       {"fallback_application_name", "berth"},
                                       {"options", "-c client_min_messages=error"},
                                       {"connect_timeout", "3"},
                                       {"tcp_user_timeout", "5000"},
                                       {"keepalives_idle", "2"},
                                       {"keepalives_interval", "1"},
                                       {"dbname", url}};
    const char *keys[COUNT(settings) + 1] = {0}, *values[COUNT(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT(settings); i++) {
        keys[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    return pq.PQconnectdbParams(keys, values, true);
}

struct db *postgres_open(const char *url, bool reconnects, struct error *err)
{
    static const struct db_kind kind = {
        close_db, begin,  change, end,        open_rows,
        next_row, number, bytes,  close_rows, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"};
    bool remote = false;
    if (!load_library(err) || !find_if_remote(url, &remote, err))
        return NULL;
    struct postgres *postgres = xcalloc(1, sizeof(*postgres));
    postgres->db.kind = &kind;
    postgres->reconnects = reconnects;
    postgres->connection = connect_to(url, remote);
    pthread_mutex_init(&postgres->lock, NULL);
    if (!postgres_is_broken(&postgres->db))
        return &postgres->db;
    fail(postgres, NULL);
    error_set(err, "cannot reach the StateStore: %s", postgres->db.trouble);
    if (remote)
        error_hint(err, "unless the URL has its own sslmode, a server on another machine must speak TLS 1.3 and have a "
                        "certificate for its name; sslrootcert=FILE in the URL says who may have signed that");
    close_db(&postgres->db);
    return NULL;
}
