#include "lib/gpu/machine.h"
#include "support.h"

TEST(threads_are_listed_core_by_core_with_the_systems_numbers)
{
    SCOPED(arena, arena);
    struct machine machine;
    struct error err;
    setenv("HWLOC_SYNTHETIC", "package:2 [numa] core:2 pu:2(indexes=0,4,1,5,2,6,3,7)", true);
    assert_true(machine_detect(&machine, &arena, &err));
    assert_true(machine.sockets == 2 && machine.cores_per_socket == 2 && machine.threads_per_core == 2);
    assert_int_equal(machine.thread_count, 8);
    const FoundThread *thread = machine.threads[5];
    assert_true(thread->os == 6 && thread->core == 2 && thread->socket == 1 && thread->numa == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(threads_are_listed_core_by_core_with_the_systems_numbers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
