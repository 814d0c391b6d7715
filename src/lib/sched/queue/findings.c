#include "lib/sched/queue/findings.h"

struct dated_finding {
    uint64_t pass;
    struct shape_finding finding;
};

struct shape_findings {
    uint64_t pass;
    struct side_table shapes;
};

struct shape_findings *findings_new(void)
{
    struct shape_findings *findings = xcalloc(1, sizeof(*findings));
    findings->shapes = side_table_for(sizeof(struct dated_finding), NULL);
    return findings;
}

void findings_free(struct shape_findings *findings)
{
    side_table_done(&findings->shapes);
    free(findings);
}

void findings_begin_pass(struct shape_findings *findings)
{
    findings->pass++;
}

struct shape_finding *findings_of(struct shape_findings *findings, const struct shape *shape)
{
    struct dated_finding *dated = side_table_at(&findings->shapes, shape_slot(shape));
    return &dated->finding;
}

static const struct dated_finding *find_dated(const struct shape_findings *findings, const struct shape *shape)
{
    static const struct dated_finding nothing;
    const struct dated_finding *dated = side_table_find(&findings->shapes, shape_slot(shape));
    return dated ? dated : &nothing;
}

const struct shape_finding *findings_peek(const struct shape_findings *findings, const struct shape *shape)
{
    return &find_dated(findings, shape)->finding;
}

void findings_confirm(struct shape_findings *findings, const struct shape *shape)
{
    struct dated_finding *dated = side_table_at(&findings->shapes, shape_slot(shape));
    dated->pass = findings->pass;
}

bool findings_are_current(const struct shape_findings *findings, const struct shape *shape)
{
    return find_dated(findings, shape)->pass == findings->pass;
}
