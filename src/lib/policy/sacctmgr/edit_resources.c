#include "lib/policy/sacctmgr/edit_resources.h"

#include "lib/model/record.h"
#include "lib/policy/resources.h"
#include "lib/policy/sacctmgr/edit_rights.h"
#include "lib/policy/sacctmgr/edit_values.h"

/* A licence is also a TRES, whose name begins with "license/". */
enum { MAX_RESOURCES = 1024, LONGEST_LICENSE = TRES_NAME_SIZE - sizeof("license/") };

static bool set_one(const struct assignment *edit, Resource *resource)
{
    switch (edit->key) {
    case EDIT_ALLOWED:
        resource->share_case = RESOURCE__SHARE_ALLOWED;
        return assignment_read_number(edit, 0, &resource->allowed);
    case EDIT_COUNT:
        return assignment_read_number(edit, 0, &resource->count);
    case EDIT_LAST_CONSUMED:
        return assignment_read_number(edit, 0, &resource->last_consumed);
    case EDIT_DESCRIPTION:
        return assignment_set_text(edit, &resource->description, true);
    case EDIT_SERVER_TYPE:
        return assignment_set_text(edit, &resource->server_type, true);
    case EDIT_FLAGS:
        return assignment_set_flags(edit, &resource_flag_words, &resource->flags);
    default:
        return text_abbreviates(edit->value, "License", 1) || assignment_refuse(edit, "License");
    }
}

/* What is in use everywhere, less what others are allowed and what this cluster's jobs have. */
static uint32_t deficit_of(struct editor *editor, const Resource *resource)
{
    int index = cluster_find_license(editor->cluster, resource_license(&editor->arena, resource));
    int64_t used = index >= 0 && editor->licenses_used ? (int64_t)editor->licenses_used[index] : 0;
    int64_t of_others = (int64_t)resource->count - resource_total(resource);
    return (uint32_t)MAX(0, (int64_t)resource->last_consumed - of_others - used);
}

static bool set_all(const struct applying *applying, Resource *resource)
{
    for (size_t i = 0; i < applying->change->n_set; i++) {
        struct assignment edit = assignment_of(applying->editor, applying->change->set[i], OF_RESOURCE, applying->err);
        if (!set_one(&edit, resource))
            return false;
    }
    uint32_t all = resource->flags & RESOURCE_ABSOLUTE ? resource->count : 100;
    if (resource->allowed > all)
        return FAIL_HINTED(applying->err, "You can not allocate more than 100% of a resource",
                           "%s has Allowed=%u, and the most is %u", resource->name, resource->allowed, all);
    if ((resource->flags & RESOURCE_SHARED_POOL) && resource->allowed && resource->allowed != all)
        return FAIL(applying->err, "With SharedPool, Allowed must be 0 or %u", all);
    resource->last_deficit = deficit_of(applying->editor, resource);
    resource->last_update = applying->editor->now;
    applying->editor->changes++;
    return true;
}

static Resource *add_record(const struct applying *applying, const char *name, const char *server)
{
    Accounts *accounts = applying->tree->record;
    if (!edit_check_name("a resource", name, applying->err) || !edit_check_name("a server", server, applying->err))
        return NULL;
    const char *trouble = NULL;
    if (strchr(name, '@') || strlen(name) + 1 + strlen(server) > LONGEST_LICENSE)
        trouble = arena_printf(&applying->editor->arena,
                               "A resource's name has no @, and NAME@SERVER has at most %d bytes", LONGEST_LICENSE);
    else if (accounts->n_resources >= MAX_RESOURCES)
        trouble = arena_printf(&applying->editor->arena, "There can be at most %d resources", MAX_RESOURCES);
    else if (!change_sets(applying, OF_RESOURCE, EDIT_COUNT))
        trouble =
            arena_printf(&applying->editor->arena, "Need to designate a resource count to initially add '%s'.", name);
    if (trouble) {
        error_set(applying->err, "%s", trouble);
        return NULL;
    }
    Resource *resource = record_new(&resource__descriptor);
    resource->id = ++accounts->last_resource;
    record_set_text(&resource->name, name);
    record_set_text(&resource->server, server);
    text_lower(resource->name);
    text_lower(resource->server);
    record_set_text(&resource->description, resource->name);
    RECORD_APPEND(accounts, resources, resource);
    return resource;
}

static void report_settings(const struct applying *applying, const Resource *resource, bool is_new)
{
    struct buf *out = &applying->editor->report;
    buf_printf(out, " Settings\n  Name           = %s\n  Server         = %s\n", resource->name, resource->server);
    if (is_new)
        buf_printf(out, "  Description    = %s\n", resource->description);
    if (change_sets(applying, OF_RESOURCE, EDIT_SERVER_TYPE))
        buf_printf(out, "  ServerType     = %s\n", resource->server_type);
    buf_printf(out, "  Count          = %u\n", resource->count);
    if (!is_new || change_sets(applying, OF_RESOURCE, EDIT_LAST_CONSUMED))
        buf_printf(out, "  LastConsumed   = %u\n", resource->last_consumed);
    if (resource->flags)
        buf_printf(out, "  Flags          = %s\n",
                   flags_text(&applying->editor->arena, &resource_flag_words, resource->flags));
    bool has_type = !is_new || change_sets(applying, OF_RESOURCE, EDIT_TYPE);
    buf_printf(out, "  Type           = %s\n", has_type ? "License" : "Unknown");
}

/* One that is there already can be added again, to give this cluster its part. */
static bool add(const struct applying *applying)
{
    SCOPED(words, names);
    struct editor *editor = applying->editor;
    const char *server = text_or(applying->selection.servers, "slurmdb");
    bool allows = change_sets(applying, OF_RESOURCE, EDIT_ALLOWED), is_new = false;
    const Resource *last = NULL;
    text_split(&editor->arena, applying->selection.resources, ",", &names);
    if (!names.count)
        return FAIL(applying->err, "Need name of resource to add.");
    if (*applying->selection.clusters && !allows)
        return FAIL_HINTED(applying->err, "Need to say how much of the resource the cluster may use",
                           "write Allowed=100");
    VEC_EACH (name, &names) {
        const char *license = arena_printf(&editor->arena, "%s@%s", *name, server);
        Resource *resource = (Resource *)resource_find(applying->tree->record, license);
        if (resource && (resource->share_case || !allows))
            continue;
        is_new = !resource;
        resource = resource ? resource : add_record(applying, *name, server);
        if (!resource || !set_all(applying, resource))
            return false;
        buf_printf(&editor->report, "%s  %s\n", last ? "" : " Adding Resource(s)\n",
                   resource_license(&editor->arena, resource));
        if (allows)
            buf_printf(&editor->report, "   Cluster - %s\t%u\n", editor->cluster->settings.name, resource->allowed);
        last = resource;
    }
    if (last)
        report_settings(applying, last, is_new);
    else
        buf_puts(&editor->report, " Nothing new added.\n");
    return true;
}

static void report_one(const struct applying *applying, const Resource *resource, bool itself, bool its_share)
{
    struct editor *editor = applying->editor;
    bool deletes = applying->change->verb == ACCOUNT_CHANGE__VERB__DELETE;
    const char *license = resource_license(&editor->arena, resource);
    if (!editor->report.size)
        buf_puts(&editor->report, deletes ? " Deleting resource(s)...\n" : " Modified server resource ...\n");
    if (itself)
        buf_printf(&editor->report, "  %s\n", license);
    if (its_share)
        buf_printf(&editor->report, "  Cluster - %s\t- %s\n", editor->cluster->settings.name, license);
}

static bool modify(const struct applying *applying)
{
    const Accounts *accounts = applying->tree->record;
    bool only_allows = applying->change->n_set == 1 && change_sets(applying, OF_RESOURCE, EDIT_ALLOWED);
    for (size_t i = 0; i < accounts->n_resources; i++) {
        Resource *resource = accounts->resources[i];
        if (!selects_resource(&applying->selection, resource))
            continue;
        if (!set_all(applying, resource))
            return false;
        report_one(applying, resource, !only_allows, resource->share_case);
    }
    if (!applying->editor->report.size)
        buf_puts(&applying->editor->report, "  Nothing modified\n");
    return true;
}

/* With a cluster named, only its part goes. */
static void remove_chosen(const struct applying *applying)
{
    Accounts *accounts = applying->tree->record;
    bool whole = !*applying->selection.clusters;
    size_t kept = 0;
    for (size_t i = 0; i < accounts->n_resources; i++) {
        Resource *resource = accounts->resources[i];
        bool goes = selects_resource(&applying->selection, resource);
        if (goes) {
            report_one(applying, resource, whole, resource->share_case);
            resource->share_case = RESOURCE__SHARE__NOT_SET;
            resource->allowed = 0;
            applying->editor->changes++;
        }
        if (goes && whole)
            record_free(resource);
        else
            accounts->resources[kept++] = resource;
    }
    accounts->n_resources = kept;
    if (!applying->editor->report.size)
        buf_puts(&applying->editor->report, "  Nothing deleted\n");
}

bool edit_resources(const struct applying *applying)
{
    if (applying->change->verb == ACCOUNT_CHANGE__VERB__MODIFY)
        return may_touch(applying, NULL) && modify(applying);
    if (!may_administer(applying, "add or delete a resource"))
        return false;
    if (applying->change->verb != ACCOUNT_CHANGE__VERB__DELETE)
        return add(applying);
    remove_chosen(applying);
    return true;
}
