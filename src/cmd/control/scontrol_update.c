#include "cmd/control/scontrol_update.h"

#include "cmd/common/commands.h"
#include "cmd/common/own_node.h"
#include "cmd/control/scontrol_jobs.h"
#include "cmd/control/scontrol_reserve.h"
#include "lib/model/gres.h"
#include "lib/model/job_fields.h"
#include "lib/options/job_options.h"

struct job_update {
    struct parser parser;
    struct job_options options;
    struct words fields;
    ChangeJobs request;
    const char *ids;
};

static void job_update_done(struct job_update *change)
{
    parser_done(&change->parser);
    words_done(&change->fields);
}

static bool set_plain(JobSpec *spec, const char *field, const char *value)
{
    bool yes = false;
    if (streq(field, "admin_comment")) {
        spec->admin_comment = (char *)value;
        return true;
    }
    if (streq(field, "array_throttle"))
        return parse_u32(value, &spec->array_throttle);
    if (streq(field, "site_factor")) {
        uint32_t size;
        if (!parse_u32(value + (*value == '-'), &size) || size > INT32_MAX)
            return false;
        spec->site_factor = *value == '-' ? -(int32_t)size : (int32_t)size;
        return true;
    }
    if (!parse_yes_no(value, &yes))
        return false;
    if (streq(field, "requeue"))
        spec->requeue = yes ? CHOICE__YES : CHOICE__NO;
    else if (streq(field, "contiguous"))
        spec->contiguous = yes;
    else
        spec->oversubscribe = yes;
    return true;
}

/* "+10" or "-10" is a change to the limit. */
static bool set_time_change(ChangeJobs *request, char sign, const char *value)
{
    uint32_t minutes;
    if (!parse_minutes(value, &minutes) || minutes > INT32_MAX)
        return false;
    request->time_change_min = sign == '-' ? -(int32_t)minutes : (int32_t)minutes;
    return true;
}

static bool set_value(struct job_update *change, const struct job_field *field, const struct scontrol_key *key,
                      char sign, const char *value)
{
    struct parser *parser = &change->parser;
    bool is_time_limit = field->offset == offsetof(JobSpec, time_limit_min);
    if (is_time_limit && sign)
        return set_time_change(&change->request, sign, value);
    if (is_time_limit && (*value == '+' || *value == '-'))
        return set_time_change(&change->request, *value, value + 1);
    if (sign)
        return false;
    VEC_PUSH(&change->fields, field->name);
    if (field->changes_with)
        VEC_PUSH(&change->fields, field->changes_with);
    if (field->offset == offsetof(JobSpec, gres) && gres_count_gpus(value, NULL))
        VEC_PUSH(&change->fields, "gpus_per_node"); /* which would otherwise override it */
    if (!key->option)
        return set_plain(&change->options.spec, field->name, value);
    const char *word = arena_printf(&parser->arena, "--%s=%s", key->option, value);
    return parser_read(parser, FROM_COMMAND_LINE, &word, 1);
}

/* NULL if the name is no key. Each key that is passed over is offered as what may have been meant. */
static const struct job_field *find_job_key(const char *name, const struct scontrol_key **key, struct nearest *nearest)
{
    EACH_JOB_FIELD (field) {
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->scontrol[i].name; i++) {
            *key = &field->scontrol[i];
            nearest_offer(nearest, (*key)->name);
            if (text_abbreviates(name, (*key)->name, (*key)->shortest))
                return field;
        }
    }
    return NULL;
}

static bool read_job_key(struct job_update *change, const char *word)
{
    const char *name = arena_copy(&change->parser.arena, word, strcspn(word, "+-="));
    const char *rest = word + strlen(name);
    char sign = 0;
    if (*rest == '+' || *rest == '-')
        sign = *rest++;
    struct nearest nearest = {.typed = name};
    *change->parser.err.hint = '\0';
    if (*rest == '=' && text_abbreviates(name, "JobId", 3)) {
        change->ids = rest + 1;
        return true;
    }
    const struct scontrol_key *key;
    const struct job_field *field = find_job_key(name, &key, &nearest);
    if (field && (*rest == '=' || field->offset == offsetof(JobSpec, nice))) { /* Nice alone has a default */
        if (set_value(change, field, key, sign, rest + (*rest == '=')))
            return true;
        say("error: Invalid %s value", key->name);
        say_hint(&change->parser.err);
        return false;
    }
    say_bare("Update of this parameter is not supported: %s", word);
    if (nearest.best)
        say("did you mean %s=?", nearest.best);
    return false;
}

static int update_job(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(job_update, change);
    job_options_begin(&change.parser, &sbatch_syntax, &change.options);
    change_jobs__init(&change.request);
    for (size_t i = 0; i < count; i++)
        if (!read_job_key(&change, words[i]))
            return 1;
    if (!change.fields.count && !change.request.time_change_min) {
        say("error: No changes specified");
        return 1;
    }
    change.request.action = CHANGE_JOBS__ACTION__UPDATE;
    change.request.values = &change.options.spec;
    RECORD_BORROW(&change.request, fields, &change.fields);
    JobFilter filter;
    if (!scontrol_read_ids(scontrol, text_or(change.ids, ""), &filter))
        return 1;
    return scontrol_change_jobs(scontrol, &change.request, &filter);
}

static bool lacks_reason(const Amendment *amendment)
{
    bool needs = false, has = false;
    for (size_t i = 0; i < amendment->n_settings; i++) {
        const Setting *setting = amendment->settings[i];
        if (strcaseeq(setting->key, "State") && list_has_ignoring_case("DOWN,DRAIN,FAIL", setting->value))
            needs = true;
        if (strcaseeq(setting->key, "Reason") && *setting->value)
            has = true;
    }
    return needs && !has;
}

/* words[subject] names what is to change. */
static int amend(struct scontrol *scontrol, bool of_nodes, const char *const *words, size_t count, size_t subject)
{
    struct arena *arena = &scontrol->client.arena;
    struct error err;
    Amendment amendment = AMENDMENT__INIT;
    amendment.name = strchr(words[subject], '=') + 1;
    if (!*amendment.name) {
        say_bare("Invalid input: %s", words[subject]);
        return 1;
    }
    if (of_nodes)
        amendment.name = (char *)own_node_substitute(&scontrol->client, amendment.name);
    amendment.settings = ARENA_NEW(arena, Setting *, count);
    for (size_t i = 0; i < count; i++) {
        if (!strchr(words[i], '=')) {
            say_bare("Invalid input: %s", words[i]);
            return 1;
        }
        Setting setting = SETTING__INIT;
        setting.key = arena_copy(arena, words[i], strcspn(words[i], "="));
        setting.value = strchr(words[i], '=') + 1;
        if (i != subject)
            amendment.settings[amendment.n_settings++] = arena_copy(arena, &setting, sizeof(setting));
    }
    if (of_nodes && lacks_reason(&amendment)) {
        say_bare("You must specify a reason when DOWNING or DRAINING a node. Request denied");
        return 1;
    }
    const Message *answer = client_call(&scontrol->client,
                                        of_nodes ? MESSAGE(CHANGE_NODES, change_nodes, &amendment)
                                                 : MESSAGE(CHANGE_PARTITION, change_partition, &amendment),
                                        MESSAGE__BODY_DONE, &err);
    if (!answer)
        return say_call_failed("slurm_update", &err);
    say_verbatim(answer->done->notes);
    return 0;
}

/* The index of the word that sets this key, or `count`. */
static size_t find_key(struct arena *arena, const char *const *words, size_t count, const char *key, size_t shortest)
{
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(words[i], '=');
        if (equals && text_abbreviates(arena_copy(arena, words[i], (size_t)(equals - words[i])), key, shortest))
            return i;
    }
    return count;
}

int scontrol_update(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    SCOPED(words, joined);
    /* "update job 12 ..." means "update job=12 ...". */
    size_t next = 0;
    if (count > 1 && !strchr(words[0], '=') && !strchr(words[1], '=')) {
        VEC_PUSH(&joined, arena_printf(arena, "%s=%s", words[0], words[1]));
        next = 2;
    }
    for (; next < count; next++)
        VEC_PUSH(&joined, words[next]);
    size_t node = find_key(arena, joined.items, joined.count, "NodeName", 3);
    size_t partition = find_key(arena, joined.items, joined.count, "PartitionName", 3);
    if (find_key(arena, joined.items, joined.count, "JobId", 3) < joined.count)
        return update_job(scontrol, joined.items, joined.count);
    if (find_key(arena, joined.items, joined.count, "ReservationName", 3) < joined.count)
        return scontrol_reserve(scontrol, CHANGE_RESERVATION__VERB__UPDATE, joined.items, joined.count);
    if (node < joined.count || partition < joined.count)
        return amend(scontrol, node < joined.count, joined.items, joined.count, MIN(node, partition));
    say_bare("No valid entity in update command");
    say("name a JobId, a NodeName, a PartitionName or a ReservationName");
    return 1;
}
