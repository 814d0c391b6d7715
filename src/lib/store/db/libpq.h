/* PostgreSQL's client library, which is opened at run time and only by a site that uses it: with Kerberos and LDAP, it
 * takes longer to load than the controller takes to start. */
#pragma once

#include <libpq-fe.h>

#include "lib/base/error.h"

// clang-format off
#define LIBPQ_CALLS(X)                                                                                             \
    X(PQclear) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQenterPipelineMode) X(PQerrorMessage)  \
    X(PQexec) X(PQexecParams) X(PQexitPipelineMode) X(PQfinish) X(PQfname) X(PQgetResult) X(PQgetlength)           \
    X(PQgetvalue) X(PQnfields) X(PQntuples) X(PQpipelineSync) X(PQreset) X(PQresultErrorField)                     \
    X(PQresultErrorMessage) X(PQresultStatus) X(PQsendPrepare) X(PQsendQueryPrepared) X(PQstatus)
// clang-format on

struct libpq {
#define DECLARE(name) __typeof__(name) *(name);
    LIBPQ_CALLS(DECLARE)
#undef DECLARE
};

/* The library's functions, which may be called once libpq_load() has succeeded. */
extern const struct libpq *const pq;

/* For the main thread. */
bool libpq_load(struct error *err);
