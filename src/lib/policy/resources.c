#include "lib/policy/resources.h"

#include "lib/base/text.h"

const struct keywords resource_flag_words =
    KEYWORDS({"Absolute", RESOURCE_ABSOLUTE}, {"SharedPool", RESOURCE_SHARED_POOL});

const char *resource_license(struct arena *arena, const Resource *resource)
{
    return arena_printf(arena, "%s@%s", resource->name, resource->server);
}

uint32_t resource_total(const Resource *resource)
{
    if (resource->flags & RESOURCE_ABSOLUTE)
        return resource->allowed;
    return (uint32_t)((uint64_t)resource->count * resource->allowed / 100);
}

static bool is_called(const Resource *resource, const char *license)
{
    const char *rest = text_after(license, resource->name);
    return rest && *rest == '@' && strcaseeq(rest + 1, resource->server);
}

const Resource *resource_find(const Accounts *accounts, const char *license)
{
    for (size_t i = 0; i < accounts->n_resources; i++)
        if (is_called(accounts->resources[i], license))
            return accounts->resources[i];
    return NULL;
}

static size_t count_own(const struct cluster *cluster)
{
    size_t count = cluster->licenses.count;
    while (count && cluster->licenses.items[count - 1].is_remote)
        count--;
    return count;
}

/* A licence of slurm.conf wins over one of the same name. */
static bool is_offered(const struct cluster *cluster, size_t own, const Resource *resource)
{
    for (size_t i = 0; i < own; i++)
        if (is_called(resource, cluster->licenses.items[i].name))
            return false;
    return resource->share_case == RESOURCE__SHARE_ALLOWED;
}

bool cluster_has_resources(const struct cluster *cluster, const Accounts *accounts)
{
    size_t own = count_own(cluster), at = own;
    for (size_t i = 0; i < accounts->n_resources; i++) {
        const Resource *resource = accounts->resources[i];
        if (!is_offered(cluster, own, resource))
            continue;
        if (at == cluster->licenses.count || !is_called(resource, cluster->licenses.items[at].name) ||
            resource_total(resource) != cluster->licenses.items[at].count)
            return false;
        at++;
    }
    return at == cluster->licenses.count;
}

void cluster_take_resources(struct cluster *cluster, const Accounts *accounts)
{
    size_t own = cluster->licenses.count = count_own(cluster);
    for (size_t i = 0; i < accounts->n_resources; i++) {
        const Resource *resource = accounts->resources[i];
        if (is_offered(cluster, own, resource))
            VEC_PUSH(&cluster->licenses, (struct license){.name = resource_license(&cluster->arena, resource),
                                                          .count = resource_total(resource),
                                                          .is_remote = true});
    }
    cluster_withhold_resources(cluster, accounts);
}

bool cluster_withhold_resources(struct cluster *cluster, const Accounts *accounts)
{
    bool has_changed = false;
    size_t own = count_own(cluster), at = own;
    for (size_t i = 0; i < accounts->n_resources; i++) {
        if (!is_offered(cluster, own, accounts->resources[i]))
            continue;
        struct license *license = &cluster->licenses.items[at++];
        uint64_t withheld = MIN(accounts->resources[i]->last_deficit, license->count);
        has_changed |= withheld != license->withheld;
        license->withheld = withheld;
    }
    return has_changed;
}
