#include "daemon/controller/tables/restore.h"

#include "daemon/controller/core/commit.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"

enum { LONGEST_WAIT_FOR_NODES_S = 300, OPEN_FOR_S = 86400 };

struct restore {
    Recovery *record;       /* or NULL */
    bool awaits_reports;    /* from nodes, of which of the backup's jobs they have started since */
    struct map running_ids; /* of the jobs that nodes run and that have not been adopted, as a set */
};

struct restore *restore_new(void)
{
    return xcalloc(1, sizeof(struct restore));
}

void restore_free(struct restore *restore)
{
    record_free(restore->record);
    map_done(&restore->running_ids);
    free(restore);
}

void restore_load(struct controller *controller, Recovery *record)
{
    record_free(controller->restore->record);
    controller->restore->record = record;
}

void restore_begin(struct controller *controller)
{
    Recovery *record = controller->restore->record;
    if (!record)
        return;
    if (!record->begin_time) {
        SCOPED(buf, date);
        format_date_iso(&date, record->backup_time);
        log_line("the state is that of a backup of %s, whose last job is %u; new jobs start at %u", date.data,
                 record->last_saved_id, record->first_new_id);
        record->begin_time = now_s(controller);
        batch_put_document(commit_batch(controller), record);
    }
    controller->restore->awaits_reports = now_s(controller) < restore_reports_due(controller);
}

const Recovery *restore_record(const struct controller *controller)
{
    return controller->restore->record;
}

bool restore_is_open(const struct controller *controller)
{
    const Recovery *record = controller->restore->record;
    return record && now_s(controller) < record->begin_time + OPEN_FOR_S;
}

bool restore_awaits_node(const struct controller *controller, const NodeStatus *status)
{
    const Recovery *record = controller->restore->record;
    return record && status->recovered_at != record->restore_time;
}

bool restore_keeps_back(const struct controller *controller, uint32_t job_id)
{
    const Recovery *record = controller->restore->record;
    if (!record || job_id > record->last_saved_id)
        return false;
    return controller->restore->awaits_reports || restore_is_running(controller, job_id);
}

int64_t restore_reports_due(const struct controller *controller)
{
    return controller->restore->record->begin_time + LONGEST_WAIT_FOR_NODES_S;
}

bool restore_awaits_reports(const struct controller *controller)
{
    return controller->restore->awaits_reports;
}

void restore_stop_awaiting_reports(struct controller *controller)
{
    controller->restore->awaits_reports = false;
}

void restore_note_running(struct controller *controller, uint32_t job_id)
{
    map_put(&controller->restore->running_ids, &job_id, sizeof(job_id), controller->restore);
}

bool restore_is_running(const struct controller *controller, uint32_t job_id)
{
    return map_get(&controller->restore->running_ids, &job_id, sizeof(job_id)) != NULL;
}

bool restore_any_is_running(const struct controller *controller)
{
    return controller->restore->running_ids.count > 0;
}

void restore_forget_running(struct controller *controller)
{
    map_done(&controller->restore->running_ids);
}
