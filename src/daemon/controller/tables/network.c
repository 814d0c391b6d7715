#include "daemon/controller/tables/network.h"

#include "daemon/controller/core/commit.h"

struct network {
    Network *record;
    struct key32 public_key;
};

struct network *network_new(void)
{
    struct network *network = xcalloc(1, sizeof(*network));
    network->record = record_new(&network__descriptor);
    return network;
}

void network_free(struct network *network)
{
    record_free(network->record);
    free(network);
}

Network *network_record(const struct controller *controller)
{
    return controller->network->record;
}

void network_replace(struct controller *controller, Network *record)
{
    record_free(controller->network->record);
    controller->network->record = record;
}

void network_store(struct controller *controller)
{
    batch_put_document(commit_batch(controller), network_record(controller));
}

void network_make_key(struct controller *controller)
{
    struct key32 secret;
    if (!key_take(network_record(controller)->secret_key, &secret)) {
        secret = key_random();
        record_set_bytes(&network_record(controller)->secret_key, key_data(&secret));
    }
    controller->network->public_key = key_public(&secret);
}

const struct key32 *network_public_key(const struct controller *controller)
{
    return &controller->network->public_key;
}

bool is_cluster_key(const struct controller *controller, const struct key32 *key)
{
    return network_record(controller)->secret_key.len && key_equals(key, key_data(network_public_key(controller)));
}

Machine *machine_named(const struct controller *controller, const char *name)
{
    const Network *network = network_record(controller);
    for (size_t i = 0; i < network->n_machines; i++)
        if (streq(network->machines[i]->name, name))
            return network->machines[i];
    return NULL;
}

Machine *machine_with_key(const struct controller *controller, const struct key32 *key)
{
    const Network *network = network_record(controller);
    for (size_t i = 0; i < network->n_machines; i++) {
        Machine *machine = network->machines[i];
        if (machine->role && key_equals(key, machine->key))
            return machine;
    }
    return NULL;
}
