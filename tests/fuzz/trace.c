/* A trace in CSV, from sacct, or in the Standard Workload Format. */
#include "cmd/sim/trace.h"
#include "fuzz.h"

void fuzz(UNUSED struct arena *arena, const char *text, size_t size)
{
    SCOPED(trace, trace);
    struct error err;
    put_file("trace", text, size);
    trace_read(&trace, "trace", &err);
}
