/* PostgreSQL, which several controllers can share. One leads: it holds an advisory lock on the connection that it
 * writes with, and each of its transactions checks that its epoch is still the latest. */
#pragma once

#include <libpq-fe.h>
#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/map.h"
#include "lib/store/db.h"

/* A leader trusts itself for the first after it last heard from the server. Others depose it once the server has
 * waited on it for the second. */
enum { LEASE_MS = 3000, STALL_MS = 4000 };

struct postgres {
    struct db db;
    PGconn *connection;
    struct map prepared;
    size_t unanswered; /* statements */
    bool failed;       /* the transaction under way has */
    bool reconnects;

    int64_t epoch; /* 0 unless it leads */
    pthread_mutex_t lock;
    pthread_t heart;
    atomic_bool beats;
    _Atomic int64_t lease_end_ms, wanted_at_ms; /* on the steady clock */
};

bool postgres_uses_tcp(const char *url);
/* With `reconnects`, a query first mends a broken connection. */
struct db *postgres_open(const char *url, bool reconnects, struct error *err);
/* Runs statements that take no values. */
bool postgres_run(struct postgres *postgres, const char *sql);
bool postgres_is_broken(const struct db *db);

/* Takes the lead if nobody has it, and then creates or migrates the tables. */
enum lead postgres_lead(struct db *db, const struct schema *schema, struct error *err);
bool postgres_leads(struct db *db);
/* For one that only reads. */
bool postgres_read_format(struct db *db, const struct schema *schema, size_t *format, struct error *err);
