#include "lib/launch/task_binding.h"

void binding_done(struct binding *binding)
{
    bind_method_done(&binding->cpu_method);
    bind_method_done(&binding->gpu_method);
    free(binding->tasks);
    binding->tasks = NULL;
}

void binding_format_mask(struct buf *out, const struct binding *binding, const uint64_t *cpus)
{
    uint8_t nibbles[(UINT16_MAX + 1) / 4] = {0};
    uint32_t last = 0;
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++) {
        for (size_t j = 0; bits_has(cpus, i) && j < binding->cpus[i]->n_os; j++) {
            uint16_t os = (uint16_t)binding->cpus[i]->os[j];
            nibbles[os / 4] |= 1U << os % 4;
            last = MAX(last, os / 4U);
        }
    }
    buf_puts(out, "0x");
    for (uint32_t place = last + 1; place--;)
        buf_add(out, &"0123456789ABCDEF"[nibbles[place]], 1);
}
