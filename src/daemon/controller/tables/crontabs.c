#include "daemon/controller/tables/crontabs.h"

#include "lib/base/map.h"

struct crontab_table {
    struct map by_uid;
};

struct crontab_table *crontab_table_new(void)
{
    return xcalloc(1, sizeof(struct crontab_table));
}

void crontab_table_free(struct crontab_table *table)
{
    map_clear(&table->by_uid, record_free);
    free(table);
}

const Crontab *crontab_find(const struct controller *controller, uint32_t uid)
{
    return map_get(&controller->crontabs->by_uid, &uid, sizeof(uid));
}

void crontab_put(struct controller *controller, Crontab *crontab)
{
    struct map *by_uid = &controller->crontabs->by_uid;
    record_free(map_take(by_uid, &crontab->uid, sizeof(crontab->uid)));
    if (*crontab->text)
        map_put(by_uid, &crontab->uid, sizeof(crontab->uid), crontab);
    else
        record_free(crontab);
}
