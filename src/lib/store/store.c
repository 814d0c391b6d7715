/* Opening a store, and who may write to it. */
#include "lib/store/internal.h"
#include "lib/store/postgres.h"

bool store_is_shared(const char *place)
{
    return text_after(place, "postgresql://") || text_after(place, "postgres://");
}

bool store_uses_tcp(const char *place)
{
    return store_is_shared(place) && postgres_uses_tcp(place);
}

static bool connect_db(struct db **db, const char *place, bool writes, struct error *err)
{
    *db = store_is_shared(place) ? postgres_open(place, !writes, err) : sqlite_open(place, &store_schema, writes, err);
    return *db;
}

struct store *store_open(const char *place, struct error *err)
{
    struct store *store = xcalloc(1, sizeof(*store));
    store->place = xstrdup(place);
    if (connect_db(&store->writer, place, true, err) && connect_db(&store->reader, place, false, err) &&
        connect_db(&store->historian, place, false, err))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    db_close(store->historian);
    db_close(store->reader);
    db_close(store->writer); /* last, so that SQLite folds its log into the database */
    free(store->place);
    free(store);
}

enum lead store_lead(struct store *store, struct error *err)
{
    return store_is_shared(store->place) ? postgres_lead(store->writer, &store_schema, err) : LEAD_WON;
}

bool store_leads(struct store *store)
{
    return !store_is_shared(store->place) || postgres_leads(store->writer);
}

uint64_t store_epoch(const struct store *store)
{
    return store_is_shared(store->place) ? (uint64_t)((const struct postgres *)store->writer)->epoch : 0;
}
