/* The output of nvidia-smi, rocm-smi or lstopo, read as a node's wiring. */
#include "fuzz.h"
#include "lib/conf/conf.h"
#include "lib/hwfiles/wiring_file.h"
#include "lib/model/record.h"

void fuzz(struct arena *arena, const char *text, size_t size)
{
    SCOPED(problems, problems);
    struct error err;
    unsigned line;
    dir_make("hardware", 0700);
    put_file("hardware/n1.txt", text, size);
    Hardware *hardware = wiring_file_read("hardware/n1.txt", &line, &err);
    if (!hardware)
        return;
    const char *config = arena_printf(
        arena, "GresTypes=gpu\nNodeName=n1 Sockets=2 CoresPerSocket=8 Gres=gpu:%zu\nPartitionName=p Nodes=n1\n",
        hardware->n_gpus);
    put_file("slurm.conf", config, strlen(config));
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true, wiring_file_read}, &problems);
    if (cluster)
        cluster_free(cluster);
    record_free(hardware);
}
