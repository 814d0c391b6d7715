/* sacctmgr and sshare. */
#include "daemon/controller/internal.h"
#include "lib/policy/admission.h"
#include "lib/policy/fair_share.h"
#include "lib/policy/sacctmgr/edit.h"

static bool is_orphaned(const struct controller *controller, const struct tree *next, const JobSpec *spec,
                        const char *partition)
{
    const Association *place = policy_association(controller->policy, spec->user, spec->account, partition);
    return place && !tree_find(next, place->account, place->user, place->partition);
}

static bool keeps_jobs(const struct controller *controller, const struct tree *next, struct error *err)
{
    SCOPED(job_set, jobs);
    const struct spec *checked = NULL;
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        const JobSpec *spec = (*job)->spec->record;
        if (job_is_over((*job)->record) || (*job)->spec == checked)
            continue;
        checked = (*job)->spec;
        if (is_orphaned(controller, next, spec, job_partition((*job)->record, spec)))
            return FAIL_HINTED(err, "Job(s) active, cancel job(s) before remove", "job %u of %s is in account %s",
                               (*job)->record->id, spec->user, spec->account);
        if (tree_qos(&controller->policy->tree, spec->qos) && !tree_qos(next, spec->qos))
            return FAIL_HINTED(err, "Job(s) active, cancel job(s) before remove", "job %u of %s has QOS %s",
                               (*job)->record->id, spec->user, spec->qos);
    }
    return true;
}

static bool apply_all(struct editor *editor, const ChangeAccounts *request, struct error *err)
{
    for (size_t i = 0; i < request->n_changes; i++) {
        if (editor_apply(editor, request->changes[i], err))
            continue;
        if (request->changes[i]->line)
            error_prefix(err, "line %u: ", request->changes[i]->line);
        return false;
    }
    return editor_finish(editor, err);
}

static void adopt(struct controller *controller, struct editor *editor)
{
    sched_take_down(controller);
    VEC_EACH (name, &editor->resets)
        policy_clear_meter(controller->policy, policy_meter(controller->policy, *name), now_exact_s(controller));
    batch_put_document(&controller->batch, editor->tree.record);
    sched_set_up(controller, editor->tree.record);
}

/* The changes are made to a copy, which replaces the accounts only if all of them hold. */
bool handle_change_accounts(const struct call *call)
{
    struct controller *controller = call->controller;
    const ChangeAccounts *request = call->message->change_accounts;
    SCOPED(editor, editor);
    editor = (struct editor){controller->cluster, .level = peer_level(controller, call->peer)};
    if (!editor.level && controller->cluster->settings.history.no_coordinators)
        editor.ignores_coordinators = true;
    editor.caller = arena_strdup(&editor.arena, peer_name(controller, call->peer));
    tree_index(&editor.tree, record_clone(controller->policy->tree.record));
    bool ok = apply_all(&editor, request, call->err) && keeps_jobs(controller, &editor.tree, call->err);
    if (ok && editor.changes && !request->dry_run)
        adopt(controller, &editor);
    else
        record_free(editor.tree.record);
    Done done = DONE__INIT;
    done.notes = (char *)buf_text(&editor.report);
    done.warnings = (char *)buf_text(&editor.warnings);
    done.count = (uint32_t)editor.changes;
    if (ok)
        peer_send(controller, call->peer, MESSAGE(DONE, done, &done));
    return ok;
}

/* What PrivateData lets the caller see. */
struct sight {
    const struct call *call;
    const char *user;
    bool hides_users, hides_accounts;
    struct map own; /* the accounts that the caller is in or below, as a set */
};

static void sight_done(struct sight *sight)
{
    map_done(&sight->own);
}

static bool may_see(const struct sight *sight, const Association *association)
{
    if (*association->user ? streq(association->user, sight->user) : !*association->parent)
        return true;
    bool in_view = !sight->hides_accounts || map_get_text(&sight->own, association->account);
    return (in_view && !(sight->hides_users && *association->user)) ||
           peer_coordinates(sight->call->controller, sight->call->peer, association->account);
}

static void list_visible(struct sight *sight, Accounts *shown, struct arena *arena)
{
    const struct tree *tree = &sight->call->controller->policy->tree;
    const Accounts *all = tree->record;
    SCOPED(map, users);
    for (size_t i = 0; i < all->n_associations; i++)
        if (streq(all->associations[i]->user, sight->user))
            for (const Association *place = all->associations[i]; place; place = tree_parent(tree, place))
                map_put_text(&sight->own, place->account, sight);
    shown->associations = ARENA_NEW(arena, Association *, all->n_associations);
    shown->people = ARENA_NEW(arena, Person *, all->n_people);
    shown->n_associations = shown->n_people = 0;
    for (size_t i = 0; i < all->n_associations; i++) {
        if (may_see(sight, all->associations[i])) {
            shown->associations[shown->n_associations++] = all->associations[i];
            map_put_text(&users, all->associations[i]->user, sight);
        }
    }
    for (size_t i = 0; i < all->n_people; i++)
        if (map_get_text(&users, all->people[i]->name))
            shown->people[shown->n_people++] = all->people[i];
}

static void add_running(const struct controller *controller, const struct map *shares, struct arena *arena)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(controller->sched, &count);
    for (size_t i = 0; i < count; i++) {
        SCOPED(tres_list, tres);
        double left_s = allocs[i]->end == NEVER ? 0 : (double)MAX(0, allocs[i]->end - now_s(controller));
        alloc_list_tres(allocs[i], controller->cluster, &tres);
        for (const struct member *member = allocs[i]->assoc_policy->member; member; member = member->parent) {
            FairShare *share = map_get(shares, &member->record->id, sizeof(uint32_t));
            VEC_EACH (each, &tres)
                if (share)
                    spent_add(arena, &share->running, &share->n_running, each->name, each->count * left_s);
        }
    }
}

static void add_shares(struct controller *controller, AccountList *list, struct arena *arena)
{
    SCOPED(map, by_id);
    sched_weigh(controller->sched, now_exact_s(controller), true);
    list->shares = ARENA_NEW(arena, FairShare *, list->accounts->n_associations);
    for (size_t i = 0; i < list->accounts->n_associations; i++) {
        const struct member *member = policy_member(controller->policy, list->accounts->associations[i]);
        FairShare *share = list->shares[list->n_shares++] = ARENA_NEW(arena, FairShare, 1);
        fair_share__init(share);
        share->id = member->record->id;
        share->shares = member->shares;
        share->effective_usage = member->effective_usage;
        share->level = member->level;
        share->fair_share = member->fair_share;
        meter_list(member->meter, now_exact_s(controller), arena, &share->spent, &share->n_spent);
        map_put(&by_id, &share->id, sizeof(share->id), share);
    }
    add_running(controller, &by_id, arena);
}

bool handle_list_accounts(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct settings *site = &controller->cluster->settings;
    bool with_shares = call->message->list_accounts;
    SCOPED(arena, arena);
    SCOPED(sight, sight);
    SCOPED(buf, tres);
    SCOPED(tres_list, totals);
    bool hides_usage = with_shares && peer_is_kept_from_records(controller, call->peer, PRIVATE_USAGE);
    sight = (struct sight){call, arena_strdup(&arena, peer_name(controller, call->peer)),
                           hides_usage || peer_is_kept_from_records(controller, call->peer, PRIVATE_USERS),
                           hides_usage || peer_is_kept_from_records(controller, call->peer, PRIVATE_ACCOUNTS)};
    Accounts shown = *controller->policy->tree.record;
    AccountList list = ACCOUNT_LIST__INIT;
    list_visible(&sight, &shown, &arena);
    VEC_EACH (total, &controller->policy->totals)
        tres_add(&totals, total->name, total->count);
    tres_add_licenses(&totals, site->licenses);
    tres_format(&tres, &totals);
    list.cluster = (char *)site->name;
    list.accounts = &shown;
    list.tres = (char *)buf_text(&tres);
    list.fair_tree = priority_uses_tree(&site->priority);
    if (with_shares)
        add_shares(controller, &list, &arena);
    peer_send(controller, call->peer, MESSAGE(ACCOUNT_LIST, account_list, &list));
    return true;
}

void accounts_format_notes(const struct controller *controller, const struct cluster *cluster, struct buf *out)
{
    VEC_EACH (partition, &cluster->partitions)
        if (partition->qos && *partition->qos && !tree_qos(&controller->policy->tree, partition->qos))
            buf_printf(out, "partition %s has QOS=%s, which limits nothing until `sacctmgr add qos %s` makes it\n",
                       partition->name, partition->qos, partition->qos);
}

bool accounts_check_setting(const struct controller *controller, const Setting *setting, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const struct tree *tree = &controller->policy->tree;
    bool of_qos = list_has_ignoring_case("QOS,AllowQos,DenyQos", setting->key);
    /* Until sacctmgr has been used, jobs may name any account or QOS, and so may the lists. */
    if (strcaseeq(setting->key, "QOS") ||
        (tree->record->in_use && (of_qos || list_has_ignoring_case("AllowAccounts,DenyAccounts", setting->key))))
        text_split(&arena, setting->value, ",", &names);
    VEC_EACH (name, &names)
        if (!list_has_ignoring_case("ALL,N/A", *name) && (of_qos ? !tree_qos(tree, *name) : !tree_account(tree, *name)))
            return REFUSE(err, of_qos ? ERR_INVALID_QOS : ERR_INVALID_ACCOUNT, "there is no %s %s",
                          of_qos ? "QOS" : "account", *name);
    return true;
}
