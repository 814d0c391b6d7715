#include "lib/conf/loader.h"

#include "lib/base/hostlist.h"

struct loader loader_begin(struct cluster *cluster, const struct conf_source *source, struct problems *problems)
{
    return (struct loader){.cluster = cluster, .arena = &cluster->arena, .problems = problems, .source = source};
}

struct key_target loader_target(const struct loader *loader, const struct key_table *table, void *record,
                                const struct origin **origins)
{
    return (struct key_target){
        .table = table,
        .record = record,
        .origins = origins,
        .arena = loader->arena,
        .problems = loader->problems,
    };
}

const struct origin *loader_site_key(const struct loader *loader, const char *key)
{
    return origin_find(loader->cluster->settings.origins, key);
}

bool loader_scheduler_parameter(const struct loader *loader, const char *word, uint64_t max, uint64_t *number)
{
    const char *at = strcasestr(loader->cluster->settings.scheduler_parameters, word);
    if (!at)
        return false;
    at += strlen(word);
    return scan_number(&at, max, number);
}

bool loader_expand(struct loader *loader, const char *list, struct words *names, struct error *err)
{
    enum { MAX_IN_ALL = 5000000 };
    size_t before = names->count;
    if (loader->names_expanded > MAX_IN_ALL)
        return FAIL_HINTED(err, "the config's lists have over 5000000 names in all", "name a NodeSet, or ALL, instead");
    bool ok = hostlist_expand(loader->arena, list, names, err);
    loader->names_expanded += names->count - before;
    return ok;
}
