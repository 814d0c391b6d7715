#include "cmd/doctor/exam.h"

#include <ctype.h>

static void forget_round(struct exam *exam)
{
    cluster_free(exam->cluster);
    exam->cluster = NULL;
    exam->machines.subject = NULL;
    problems_done(&exam->problems);
    exam->problems = (struct problems){0};
    findings_done(&exam->findings);
}

void exam_done(struct exam *exam)
{
    forget_round(exam);
    machines_done(&exam->machines);
    texts_done(&exam->texts);
    arena_done(&exam->arena);
}

static bool read_text(void *exam, const char *path, struct buf *out)
{
    return texts_read(&((struct exam *)exam)->texts, path, out);
}

static const Hardware *find_hardware(void *exam, const struct cluster *cluster, const struct node *node)
{
    return machines_find(&((struct exam *)exam)->machines, cluster, node);
}

void exam_load(struct exam *exam)
{
    struct conf_examiner examiner = {.context = exam, .read_text = read_text, .find_hardware = find_hardware};
    forget_round(exam);
    exam->machines.conf_path = exam->path;
    exam->machines.findings = &exam->findings;
    exam->cluster = conf_load(
        &(struct conf_source){
            .path = exam->path, .emulated = exam->confined, .examiner = &examiner, .network = exam->network},
        &exam->problems);
}

bool exam_covers(const struct exam *exam, const struct node *node)
{
    int asked = exam->machines.node ? cluster_find_node(exam->cluster, exam->machines.node) : -1;
    return node->topology && (asked < 0 || on_same_line(node->at, exam->cluster->nodes.items[asked].at));
}

const Hardware *exam_hardware(struct exam *exam, const struct node *node)
{
    return machines_find(&exam->machines, exam->cluster, node);
}
