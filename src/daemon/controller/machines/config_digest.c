#include "daemon/controller/machines/config_digest.h"

#include "daemon/controller/tables/network.h"

static void add_digest(void *sum, void *text)
{
    struct key32 digest = key_digest((ProtobufCBinaryData){strlen(text), text});
    for (size_t i = 0; i < KEY_SIZE; i++)
        ((struct key32 *)sum)->bytes[i] += digest.bytes[i];
}

/* The files may lie in another directory on each machine, so only what they hold counts. */
static struct key32 digest_config(const struct cluster *cluster)
{
    struct key32 sum = {0};
    map_visit(&cluster->texts, add_digest, &sum);
    return sum;
}

bool network_has_other_config(const Network *network, const struct cluster *cluster)
{
    struct key32 digest = digest_config(cluster);
    return network->config_digest.len && !key_equals(&digest, network->config_digest);
}

void network_note_config(struct controller *controller)
{
    if (!controller->io->epoch)
        return;
    struct key32 digest = digest_config(controller->cluster);
    record_set_bytes(&network_record(controller)->config_digest, key_data(&digest));
    network_store(controller);
}
