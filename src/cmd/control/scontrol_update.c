#include "cmd/control/scontrol_update.h"

#include "cmd/common/commands.h"
#include "cmd/control/scontrol_nodes.h"
#include "cmd/control/scontrol_reserve.h"
#include "cmd/control/scontrol_update_job.h"
#include "cmd/control/scontrol_words.h"

struct word_row {
    const char *name;
    size_t shortest;
    enum support support;
    const char *note;
};

// clang-format off
/* Only for the reference: the controller reads their short forms too. */
static const struct word_row reservation_keys[] = {
    {"Accounts"}, {"AllowedPartitions"}, {"Comment"}, {"CoreCnt"}, {"Duration"}, {"EndTime"}, {"Features"}, {"Flags"},
    {"Groups"}, {"Licenses"}, {"MaxStartDelay"}, {"NodeCnt"}, {"Nodes"}, {"PartitionName"}, {"QOS"}, {"Skip"},
    {"StartTime"}, {"TRES"}, {"TRESPerNode"}, {"Users"}, {"BurstBuffer", .support = WORD_MISSING},
};

/* What can be made and deleted, besides partitions and reservations. */
static const struct word_row other_entities[] = {
    {"NodeName", 3, WORD_MISSING, "nodes are in slurm.conf, or come with `berth join` and go with `berth revoke`"},
};
// clang-format on

static void print_rows(const char *group, const struct word_row *rows, size_t count)
{
    for (const struct word_row *row = rows; row < rows + count; row++)
        print_word_row(group, row->name, row->support, row->note);
}

void scontrol_print_keys(void)
{
    print_word_row("create and delete", "PartitionName", WORD_SUPPORTED, NULL);
    print_word_row("create and delete", "ReservationName", WORD_SUPPORTED, NULL);
    print_rows("create and delete", other_entities, COUNT(other_entities));
    scontrol_print_job_keys();
    scontrol_print_node_keys();
    print_word_row("create and update PartitionName", "JobDefaults", WORD_SUPPORTED, NULL);
    print_rows("create and update ReservationName", reservation_keys, COUNT(reservation_keys));
}

/* words[subject] names what is to change. False, having said why, if a word is no KEY=VALUE. */
static bool read_amendment(struct arena *arena, const char *const *words, size_t count, size_t subject,
                           Amendment *amendment)
{
    amendment->name = strchr(words[subject], '=') + 1;
    amendment->settings = ARENA_NEW(arena, Setting *, count);
    for (size_t i = 0; i < count; i++) {
        if (!strchr(words[i], '=') || (i == subject && !*amendment->name)) {
            say_bare("Invalid input: %s", words[i]);
            return false;
        }
        Setting setting = SETTING__INIT;
        setting.key = arena_copy(arena, words[i], strcspn(words[i], "="));
        setting.value = strchr(words[i], '=') + 1;
        if (i != subject)
            amendment->settings[amendment->n_settings++] = arena_copy(arena, &setting, sizeof(setting));
    }
    return true;
}

/* `failure` is what Slurm says in front of an error. */
static int send_amendment(struct scontrol *scontrol, const Message *request, const char *failure)
{
    struct error err;
    const Message *answer = client_call(&scontrol->client, request, MESSAGE__BODY_DONE, &err);
    if (answer) {
        say_verbatim(answer->done->notes);
        return 0;
    }
    say_bare("%s: %s", failure, err.text);
    say_hint(&err);
    return 1;
}

static int change_partition(struct scontrol *scontrol, Amendment__Verb verb, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    Amendment amendment = AMENDMENT__INIT;
    const char *failure = "slurm_update error";
    amendment.verb = verb;
    if (!read_amendment(arena, words, count, find_key(words, count, "PartitionName", 3), &amendment))
        return 1;
    if (verb == AMENDMENT__VERB__UPDATE && !amendment.n_settings) {
        say("error: No changes specified");
        return 1;
    }
    if (verb == AMENDMENT__VERB__CREATE)
        failure = "Error creating the partition";
    else if (verb == AMENDMENT__VERB__DELETE)
        failure = arena_printf(arena, "delete_partition %s", words[0]);
    return send_amendment(scontrol, MESSAGE(CHANGE_PARTITION, change_partition, &amendment), failure);
}

/* "job 12 ..." means "job=12 ...". */
static void join_entity(struct arena *arena, const char *const *words, size_t count, struct words *joined)
{
    size_t next = 0;
    if (count > 1 && !strchr(words[0], '=') && !strchr(words[1], '=')) {
        VEC_PUSH(joined, arena_printf(arena, "%s=%s", words[0], words[1]));
        next = 2;
    }
    for (; next < count; next++)
        VEC_PUSH(joined, words[next]);
}

static bool sets(const struct words *words, const char *key, size_t shortest)
{
    return find_key(words->items, words->count, key, shortest) < words->count;
}

int scontrol_update(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(words, joined);
    join_entity(&scontrol->client.arena, words, count, &joined);
    size_t node = find_key(joined.items, joined.count, "NodeName", 3);
    if (sets(&joined, "JobId", 3) || sets(&joined, "JobName", 4))
        return scontrol_update_job(scontrol, joined.items, joined.count);
    if (sets(&joined, "StepId", 4))
        return scontrol_update_step(scontrol, joined.items, joined.count);
    if (sets(&joined, "ReservationName", 3))
        return scontrol_reserve(scontrol, CHANGE_RESERVATION__VERB__UPDATE, joined.items, joined.count);
    if (node < find_key(joined.items, joined.count, "PartitionName", 3))
        return scontrol_update_nodes(scontrol, joined.items, joined.count, node);
    if (joined.count && text_after(joined.items[0], "SuspendExc"))
        return scontrol_update_exclusions(scontrol, joined.items, joined.count);
    if (sets(&joined, "PartitionName", 3))
        return change_partition(scontrol, AMENDMENT__VERB__UPDATE, joined.items, joined.count);
    say_bare("No valid entity in update command");
    say("name a JobId, a JobName, a StepId, a NodeName, a PartitionName or a ReservationName");
    return 1;
}

/* A reservation may name a partition, and a partition nodes. */
static bool names_reservation(const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_abbreviates(words[i], "ReservationName", 3) || text_abbreviates(words[i], "reservations", 3))
            return true;
    return find_key(words, count, "ReservationName", 3) < count || find_key(words, count, "reservations", 3) < count;
}

static int refuse_entity(const char *command, const char *noun, const struct words *words)
{
    for (const struct word_row *entity = other_entities; entity < other_entities + COUNT(other_entities); entity++)
        if (sets(words, entity->name, entity->shortest))
            return answer_unsupported(command, entity->name, entity->support, entity->note);
    say("error: Invalid %s entity: %s", noun, words->items[0]);
    say("name a PartitionName or a ReservationName");
    return 1;
}

int scontrol_create_entity(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(words, joined);
    if (!has_arguments("create", count, 1, SIZE_MAX))
        return 1;
    if (names_reservation(words, count))
        return scontrol_reserve(scontrol, CHANGE_RESERVATION__VERB__CREATE, words, count);
    join_entity(&scontrol->client.arena, words, count, &joined);
    if (sets(&joined, "PartitionName", 3))
        return change_partition(scontrol, AMENDMENT__VERB__CREATE, joined.items, joined.count);
    return refuse_entity("scontrol create", "creation", &joined);
}

int scontrol_delete_entity(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(words, joined);
    if (!has_arguments("delete", count, 1, SIZE_MAX))
        return 1;
    join_entity(&scontrol->client.arena, words, count, &joined);
    if (joined.count == 1 && sets(&joined, "PartitionName", 3))
        return change_partition(scontrol, AMENDMENT__VERB__DELETE, joined.items, joined.count);
    if (names_reservation(words, count))
        return scontrol_delete_reservation(scontrol, words, count);
    return refuse_entity("scontrol delete", "deletion", &joined);
}
