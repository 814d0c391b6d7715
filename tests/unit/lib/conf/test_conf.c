#include <sys/stat.h>

#include "lib/conf/conf.h"
#include "lib/model/topology.h"
#include "support.h"

struct loaded {
    struct cluster *cluster;
    struct buf report;
};

static void loaded_done(struct loaded *loaded)
{
    cluster_free(loaded->cluster);
    buf_done(&loaded->report);
}

static void load(struct loaded *loaded, const char *slurm_conf)
{
    SCOPED(problems, problems);
    write_text("slurm.conf", slurm_conf);
    loaded->cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    problems_format(&loaded->report, &problems);
}

static const struct node *node_of(const struct loaded *loaded, const char *name)
{
    const struct node *node = loaded->cluster ? map_get_text(&loaded->cluster->nodes_by_name, name) : NULL;
    if (!node) {
        fail_msg("there is no node %s:\n%s", name, buf_text(&loaded->report));
        abort(); /* cmocka does not tell the analyzer that a failure never returns */
    }
    return node;
}

TEST(files_are_read_as_sites_write_them)
{
    SCOPED(loaded, loaded);
    load(&loaded, "\xef\xbb\xbf"
                  "clustername = lab # a comment\r\n"
                  "AuthInfo=\"a=1\",\"b=2\"\r\n"
                  "PartitionName=all Nodes=ALL Default=TRUE\r\n"
                  "NODENAME=DEFAULT Sockets=2 CoresPerSocket=4 \\\r\n"
                  "   ThreadsPerCore=2 RealMemory=1000\r\n"
                  "NodeName=r[1-2]n[0-1] Reason=\"bad fan \\#3\" Feature=ib\r\n"
                  "NodeName=big RealMemory=9000 CPUs=8");
    assert_int_equal(node_of(&loaded, "r2n1")->cpus, 16);
    assert_string_equal(node_of(&loaded, "r2n1")->reason, "bad fan #3");
    assert_int_equal(node_of(&loaded, "big")->cpus_per_core, 1);
    assert_int_equal(node_of(&loaded, "big")->mem_mb, 9000);
    assert_string_equal(loaded.cluster->settings.name, "lab");
    assert_int_equal(cluster_find_partition(loaded.cluster, "")->node_count, 5);
    assert_string_equal(buf_text(&loaded.report), "");
}

TEST(each_value_remembers_its_file_and_line)
{
    SCOPED(loaded, loaded);
    write_text("lab-nodes.conf", "\nNodeName=DEFAULT CPUs=2 \\\n  RealMemory=500\nNodeName=a\n");
    load(&loaded, "ClusterName=lab\nInclude /etc/slurm/%c-nodes.conf\nKillWait=5\n");
    const struct origin *memory = origin_find(node_of(&loaded, "a")->origins, "RealMemory");
    assert_string_equal(memory->at.file, "./lab-nodes.conf");
    assert_int_equal(memory->at.line, 3);
    assert_int_equal(origin_find(loaded.cluster->settings.origins, "KillWait")->at.line, 3);
}

TEST(all_errors_come_together_with_hints)
{
    SCOPED(loaded, loaded);
    load(&loaded, "KillWait=soon\nNodeName=a ealMemory=5\nNodeName=a\nPartitionName=p Nodes=b MaxTime=1h\nInclude "
                  "gone.conf\nRealMemory=3\n"
                  "NodeName=c Reason=two words\nSelectTypeParameters=CR_Cores\nNodeName=../x\n");
    const char *const expected[] = {
        "slurm.conf:1: error: KillWait=soon: the value is not valid\n    write a whole number",
        "slurm.conf:2: error: ealMemory=5: there is no such key on a NodeName line\n    did you mean RealMemory?",
        "slurm.conf:3: error: NodeName=a: a is also defined at ./slurm.conf:2",
        "slurm.conf:4: error: Nodes=b: there is no node",
        "slurm.conf:4: error: MaxTime=1h",
        "slurm.conf:5: error: Include gone.conf: cannot read",
        "it belongs on a NodeName line",
        "slurm.conf:7: error: words: expected Key=value",
        "there is no parameter CR_Cores",
        "slurm.conf:9: error",
    };
    assert_null(loaded.cluster);
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_contains(loaded.report.data, expected[i]);
}

TEST(a_file_that_includes_itself_is_refused)
{
    SCOPED(loaded, loaded);
    load(&loaded, "Include slurm.conf\nInclude slurm.conf\nInclude slurm.conf\n");
    assert_null(loaded.cluster);
    assert_contains(loaded.report.data, "too many levels of Include");
}

TEST(keys_that_are_not_acted_on_are_never_silent)
{
    SCOPED(loaded, loaded);
    load(&loaded, "BurstBufferType=burst_buffer/lua\nPriorityType=priority/basic\nSlurmctldPort=1\nFastSchedule=1\n"
                  "PriorityFlags=INCR_ONLY\nNodeName=a\nPartitionName=p Nodes=a\n");
    assert_non_null(loaded.cluster);
    assert_string_equal(loaded.report.data,
                        "./slurm.conf:1: warning: BurstBufferType=burst_buffer/lua: Berth does not act on this: there "
                        "are no burst buffers\n"
                        "./slurm.conf:4: warning: FastSchedule=1: this key is obsolete and has no effect\n"
                        "./slurm.conf:5: warning: PriorityFlags=INCR_ONLY: Berth does not act on INCR_ONLY\n");
}

TEST(node_sets_and_partition_defaults_apply)
{
    SCOPED(loaded, loaded);
    load(&loaded, "NodeName=a[1-2] Features=x\nNodeName=b[1-2]\nNodeSet=xs Feature=x\nPartitionName=default MaxTime=60 "
                  "Priority=7\n"
                  "PartitionName=p Nodes=xs,b2\nPartitionName=default Nodes=b1\nDownNodes=a1 Reason=dust\n");
    assert_string_equal(keyword_name(&configured_state_words, node_of(&loaded, "a1")->state), "DOWN");
    const struct partition *partition = cluster_find_partition(loaded.cluster, "p");
    assert_int_equal(partition->node_count, 3);
    assert_int_equal(partition->max_time_min, 60);
    assert_true(partition->tier == 7 && partition->job_factor == 7);
    assert_non_null(cluster_find_partition(loaded.cluster, "default"));
}

TEST(gpus_come_from_both_files)
{
    SCOPED(loaded, loaded);
    write_text("gres.conf", "NodeName=a Name=gpu Type=t4 File=/dev/nvidia10 CPUs=2-3\nNodeName=a,other Name=gpu "
                            "Type=a100 File=/dev/nvidia[2-3]\n"
                            "NodeName=b Name=gpu File=/dev/nvidia0\nNodeName=b Name=gpu File=/dev/nvidia0\n");
    load(&loaded, "GresTypes=gpu\nNodeName=a CPUs=4 Gres=gpu:t4:1,gpu:a100:2\nNodeName=b Gres=gpu:2\nNodeName=c "
                  "Gres=gpu:v100:3\n");
    const struct node *a = node_of(&loaded, "a");
    assert_int_equal(node_gpus_of_type(a, (uint32_t)cluster_find_gpu_type(loaded.cluster, "a100")), 3);
    assert_int_equal(a->gpus[2].visible, 10);
    assert_int_equal(a->topology->wiring.near_cores[2][0], 0xc);
    assert_int_equal(node_of(&loaded, "b")->gpu_count, 1);
    assert_int_equal(node_of(&loaded, "c")->gpu_count, 3);
    assert_contains(loaded.report.data, "/dev/nvidia0 is listed twice for b");
    assert_contains(loaded.report.data, "gres.conf lists only 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(files_are_read_as_sites_write_them),
        CASE(each_value_remembers_its_file_and_line),
        CASE(all_errors_come_together_with_hints),
        CASE(a_file_that_includes_itself_is_refused),
        CASE(keys_that_are_not_acted_on_are_never_silent),
        CASE(node_sets_and_partition_defaults_apply),
        CASE(gpus_come_from_both_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
