/* slurm.conf and the files beside it, with a form feed between them. */
#include <unistd.h>

#include "fuzz.h"
#include "lib/conf/conf.h"
#include "lib/conf/show_site.h"
#include "lib/sched/sched.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses this name */
void __wrap_nearest_offer(struct nearest *nearest, const char *candidate);

/* Guessing what each wrong key meant would take nearly all the time. Other fuzzers do that. */
void __wrap_nearest_offer(UNUSED struct nearest *nearest, UNUSED const char *candidate)
{
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool reaches_outside(const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "include")); at++)
        if (strcspn(at, "/") < strcspn(at, "\n") || strcspn(at, "\\") < strcspn(at, "\n"))
            return true;
    return false;
}

/* Thousands of nodes would be slow, and reach no more code than a few. */
static bool has_long_range(const char *text)
{
    for (const char *at = text; (at = strchr(at, '[')); at++)
        for (const char *in = at; *in && *in != ']'; in++)
            if (strspn(in, "0123456789") > 2)
                return true;
    return false;
}

static void show(struct arena *arena, const struct cluster *cluster)
{
    struct setting_list settings = {0};
    conf_show_site(arena, cluster, &settings);
    VEC_EACH (partition, &cluster->partitions)
        conf_show_partition(arena, cluster, partition, &settings);
    VEC_FREE(&settings);
}

void fuzz(struct arena *arena, const char *text, UNUSED size_t size)
{
    static const char *const names[] = {"slurm.conf",  "gres.conf",          "topology.conf",
                                        "cgroup.conf", "job_container.conf", "namespace.yaml"};
    SCOPED(problems, problems);
    SCOPED(buf, out);
    bool is_emulated = strlen(text) % 4;
    if (reaches_outside(text) || has_long_range(text))
        return;
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *part = take_part(arena, &text, '\f');
        if (*part)
            put_file(names[i], part, strlen(part));
        else
            unlink(names[i]);
    }
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", is_emulated}, &problems);
    problems_format(&out, &problems);
    if (!cluster)
        return;
    struct policy *policy = policy_new(accounts_new());
    show(arena, cluster);
    sched_free(sched_new(cluster, policy));
    policy_free(policy);
    cluster_free(cluster);
}
