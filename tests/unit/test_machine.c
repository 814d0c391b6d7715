#include "hw/machine.h"
#include "support.h"

TEST(gpus_are_the_numbered_device_files)
{
    const char *const names[] = {"nvidia10", "nvidia2", "nvidiactl", "nvidia-uvm", "nvidia", "null"};
    SCOPED(machine, machine);
    struct error err;
    for (size_t i = 0; i < COUNT(names); i++)
        write_text(names[i], "");
    setenv("HWLOC_SYNTHETIC", "package:2 core:6 pu:2", true);
    assert_true(machine_detect(&machine, ".", &err));
    assert_int_equal(machine.gpus.count, 2);
    assert_true(machine.gpus.items[0] == 2 && machine.gpus.items[1] == 10);
    assert_true(machine.sockets == 2 && machine.cores_per_socket == 6 && machine.threads_per_core == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(gpus_are_the_numbered_device_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
