/* Times the choice of GPUs and cores inside one node: the check that a request fits, and then the whole choice. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/conf/conf.h"
#include "lib/sched/place/choose.h"
#include "lib/sched/place/fit.h"

enum { ROUNDS = 15, ROUND_NS = 20000000, BATCH = 64 };

struct kind {
    const char *name;
    uint32_t gpus, localities;
    int (*links)(uint32_t a, uint32_t b);
};

static int in_pairs(uint32_t a, uint32_t b)
{
    return (a ^ b) == 1 ? 4 : 0;
}

static int in_a_mesh(uint32_t a, uint32_t b)
{
    return (a ^ b) == 3 || (a ^ b) == 4 ? 2 : (a ^ b) < 3;
}

static int switched(UNUSED uint32_t a, UNUSED uint32_t b)
{
    return 12;
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct cluster *load(const struct kind *kind)
{
    SCOPED(buf, slurm);
    SCOPED(buf, gres);
    SCOPED(problems, problems);
    buf_printf(&slurm,
               "GresTypes=gpu\nNodeName=n Sockets=2 CoresPerSocket=32 ThreadsPerCore=2 RealMemory=1000000 "
               "Gres=gpu:%u\nPartitionName=p Nodes=n\n",
               kind->gpus);
    for (uint32_t gpu = 0; gpu < kind->gpus; gpu++) {
        uint32_t size = 64 / kind->localities, first = gpu * kind->localities / kind->gpus * size;
        buf_printf(&gres, "\nName=gpu File=/dev/nvidia%u Cores=%u-%u", gpu, first, first + size - 1);
        for (uint32_t other = 0; other < kind->gpus; other++)
            buf_printf(&gres, "%s%d", other ? "," : " Links=", other == gpu ? -1 : kind->links(gpu, other));
    }
    bool written = file_replace("slurm.conf", slurm.data, 0600) && file_replace("gres.conf", gres.data, 0600);
    struct cluster *cluster = written ? conf_load(&(struct conf_source){"./slurm.conf", true}, &problems) : NULL;
    unlink("slurm.conf");
    unlink("gres.conf");
    return cluster;
}

/* The median over the rounds, in nanoseconds; 0 if it does not fit. An empty node has the most sets to try.
 * A count of 0 stands for a quarter of a GPU. */
static uint32_t time_choice(const struct cluster *cluster, uint32_t count)
{
    SCOPED(arena, arena);
    JobSpec spec = JOB_SPEC__INIT;
    struct request request;
    struct pool pool;
    struct choice choice;
    struct error err;
    uint32_t times[ROUNDS];
    spec.gres = arena_printf(&arena, "gpu:%u", count);
    spec.gpus = count ? "" : "0.25";
    spec.cpus_per_task = 4 * MAX(count, 1);
    pool_fill(&pool, cluster->nodes.items);
    if (!request_build(cluster, cluster->partitions.items, &spec, &request, &err))
        return 0;
    struct fit fit = {cluster, &request, cluster->nodes.items, &pool};
    for (size_t round = 0; round < ROUNDS; round++) {
        int64_t start = nanoseconds(), done = 0;
        do {
            if (fit_check(&fit, (struct portion){1}) || fit_choose(&fit, (struct portion){1}, &choice))
                return 0;
        } while (++done % BATCH || nanoseconds() - start < ROUND_NS);
        times[round] = (uint32_t)((nanoseconds() - start) / done);
    }
    sort(times, ROUNDS, sizeof(times[0]), compare_u32);
    return times[ROUNDS / 2];
}

static bool report(const struct kind *kind)
{
    struct cluster *cluster = load(kind);
    bool ok = cluster;
    printf("%-36s", kind->name);
    for (uint32_t count = 0; ok && count <= 8; count = MAX(2 * count, 1)) {
        uint32_t time = time_choice(cluster, count);
        printf("%9.2f", time / 1000.0);
        ok = time;
    }
    puts(ok ? "" : " failed");
    if (cluster)
        cluster_free(cluster);
    return ok;
}

int main(void)
{
    static const struct kind kinds[] = {
        {"8 GPUs in pairs", 8, 2, in_pairs},
        {"8 GPUs in a mesh", 8, 2, in_a_mesh},
        {"8 GPUs on a switch", 8, 2, switched},
        {"8 GPUs on a switch, 4 NUMA nodes", 8, 4, switched},
        {"8 GPUs on a switch, 8 NUMA nodes", 8, 8, switched},
        {"16 GPUs in pairs", 16, 2, in_pairs},
        {"16 GPUs on a switch", 16, 2, switched},
        {"16 GPUs on a switch, 8 NUMA nodes", 16, 8, switched},
        {"32 GPUs in pairs (not exact)", 32, 2, in_pairs},
    };
    char dir[] = "/tmp/berth-decide-XXXXXX";
    if (!mkdtemp(dir) || chdir(dir) != 0) {
        perror(dir);
        return 1;
    }
    bool ok = true;
    printf("%-36s%9s%9d%9d%9d%9d\n", "Microseconds, by GPUs asked for", "0.25", 1, 2, 4, 8);
    for (size_t i = 0; i < COUNT(kinds); i++)
        ok &= report(&kinds[i]);
    return rmdir(dir) != 0 || !ok;
}
