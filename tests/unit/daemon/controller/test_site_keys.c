/* Keys whose effect on a node is only a matter of timing, so that it is the order which shows it. */
#include "world.h"

TEST(a_launch_says_how_often_to_sample_the_job)
{
    stop();
    write_text("slurm.conf", "JobAcctGatherFrequency=task=2\nNodeName=n CPUs=1\nPartitionName=p Nodes=n Default=YES\n");
    start();
    enrol("boot", 0);
    submit(&plain);
    assert_int_equal(expect_order(ORDER__KIND_LAUNCH, 1)->launch->sample_period_s, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_launch_says_how_often_to_sample_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
