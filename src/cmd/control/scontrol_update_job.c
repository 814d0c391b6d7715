#include "cmd/control/scontrol_update_job.h"

#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/control/scontrol_jobs.h"
#include "cmd/control/scontrol_resize.h"
#include "cmd/control/scontrol_words.h"
#include "lib/base/dates.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"
#include "lib/model/job_fields.h"
#include "lib/options/job_options.h"

struct job_update {
    struct parser parser;
    struct job_options options;
    struct words fields;
    ChangeJobs request;
    const char *ids, *user;
    uint32_t cpus; /* in all; or 0 */
    bool changes_nodes, has_plumbing;
};

static void job_update_done(struct job_update *change)
{
    parser_done(&change->parser);
    words_done(&change->fields);
}

static bool read_as_option(struct job_update *change, const char *option, const char *value)
{
    const char *word = arena_printf(&change->parser.arena, "--%s=%s", option, value);
    return parser_read(&change->parser, FROM_COMMAND_LINE, &word, 1);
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
        if (!parse_u32(value + (*value == '-'), &size) || size > INT32_MAX - 2)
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
    if (field->offset == offsetof(JobSpec, min_nodes) || field->offset == offsetof(JobSpec, nodelist))
        change->changes_nodes = true;
    if (field->offset == offsetof(JobSpec, priority))
        return parse_u32(value, &change->options.spec.priority);
    if (!key->option)
        return set_plain(&change->options.spec, field->name, value);
    return read_as_option(change, key->option, value);
}

/* ---- The keys that are no single field ---- */

struct other_key {
    const char *name;
    size_t shortest;
    bool (*read)(struct job_update *change, const struct other_key *key, const char *value);
    const char *option; /* of sbatch */
    const char *fields; /* that it sets, with commas between */
    enum support support;
    const char *note;
};

static bool read_ids(struct job_update *change, UNUSED const struct other_key *key, const char *value)
{
    change->ids = value;
    return true;
}

static bool read_user(struct job_update *change, UNUSED const struct other_key *key, const char *value)
{
    change->user = value;
    return true;
}

static bool read_end(struct job_update *change, UNUSED const struct other_key *key, const char *value)
{
    size_t bad_at;
    return parse_date(value, clock_wall_ms() / 1000, DATE_FUTURE, &change->request.end_time, &bad_at) &&
           change->request.end_time > 0;
}

static bool read_age_reset(struct job_update *change, UNUSED const struct other_key *key, UNUSED const char *value)
{
    change->request.resets_age = true;
    return true;
}

/* "MIN[-MAX]". A job gets what it asks for, so the second number is only checked. */
static bool read_cpus(struct job_update *change, UNUSED const struct other_key *key, const char *value)
{
    uint64_t least, most;
    if (!scan_number(&value, INT32_MAX, &least) || !least)
        return false;
    change->cpus = (uint32_t)least;
    return !*value || (scan_byte(&value, '-') && scan_number(&value, UINT32_MAX, &most) && !*value && most >= least);
}

static bool read_switch_wait(struct job_update *change, UNUSED const struct other_key *key, const char *value)
{
    return parse_u32(value, &change->options.spec.switch_wait_s);
}

static bool read_option(struct job_update *change, const struct other_key *key, const char *value)
{
    return !*value || read_as_option(change, key->option, value);
}

/* -1 or * takes the request away. */
static bool read_specialized(struct job_update *change, const struct other_key *key, const char *value)
{
    return list_has("-1,*", value) || read_option(change, key, value);
}

static bool read_frequency(struct job_update *change, const struct other_key *key, const char *value)
{
    return read_option(change, key, text_or(text_after(value, "gres/gpu:"), text_or(text_after(value, "gpu:"), value)));
}

/* "gres/gpu[:TYPE]:COUNT", and more after commas. None, or a count of 0, takes the request away. */
static bool read_of_gpus(struct job_update *change, const struct other_key *key, const char *value)
{
    SCOPED(gres_list, list);
    SCOPED(buf, text);
    if (!gres_parse(&change->parser.arena, text_or(text_after(value, "gres:"), value), NULL, &list))
        return false;
    VEC_EACH (entry, &list) {
        if (!strcaseeq(entry->name, "gpu")) {
            error_hint(&change->parser.err, "write gres/gpu[:TYPE]:COUNT");
            return false;
        }
        if (!entry->count)
            continue;
        buf_separate(&text, ",");
        if (*entry->type)
            buf_printf(&text, "%s:", entry->type);
        buf_number(&text, entry->count);
    }
    return read_option(change, key, buf_text(&text));
}

/* As for --gpus, the count may be a fraction. */
static bool read_per_job(struct job_update *change, const struct other_key *key, const char *value)
{
    const char *bare = text_or(text_after(value, "gres/"), text_or(text_after(value, "gres:"), value));
    const char *count = text_or(text_after(bare, "gpu:"), text_or(text_after(bare, "gpu="), ""));
    return gpu_fraction_is_named(count) ? read_option(change, key, count) : read_of_gpus(change, key, value);
}

static bool read_per_task(struct job_update *change, const struct other_key *key, const char *value)
{
    uint32_t cpus = change->options.spec.cpus_per_task;
    if (!read_option(change, key, value))
        return false;
    if (change->options.spec.cpus_per_task != cpus)
        VEC_PUSH(&change->fields, "cpus_per_task");
    return true;
}

// clang-format off
static const struct other_key other_keys[] = {
    {"JobId", 3, read_ids},
    {"UserId", 3, read_user},
    {"EndTime", 2, read_end},
    {"ResetAccrueTime", 5, read_age_reset, .note = "EligibleTime moves too"},
    {"NumCPUs", 4, read_cpus},
    {"TresPerJob", 8, read_per_job, "gpus", "gpus"},
    {"TresPerSocket", 8, read_of_gpus, "gpus-per-socket", "gpus_per_socket"},
    {"TresPerTask", 8, read_per_task, "tres-per-task", "gpus_per_task,gres_per_task"},
    {"CpusPerTres", 9, read_of_gpus, "cpus-per-gpu", "cpus_per_gpu"},
    {"MemPerTres", 3, read_of_gpus, "mem-per-gpu", "mem_mb,mem_basis"},
    {"TresBind", 5, read_option, "tres-bind", "gpu_bind"},
    {"TresFreq", 5, read_frequency, "gpu-freq", "gpu_freq"},
    {"wait-for-switch", 5, read_switch_wait, NULL, "switch_wait_s"},
    {"DelayBoot", 5, .support = WORD_PLUMBING},
    {"BurstBuffer", 1, .support = WORD_MISSING},
    {"Clusters", 8, .support = WORD_MISSING},
    {"ClusterFeatures", 8, .support = WORD_MISSING},
    {"MCSLabel", 3, .support = WORD_MISSING},
    {"CoreSpec", 5, read_specialized, "core-spec", "core_spec"},
    {"ThreadSpec", 7, read_specialized, "thread-spec", "core_spec"},
    {"Reboot", 3, .support = WORD_MISSING},
};
// clang-format on

void scontrol_print_job_keys(void)
{
    static const char *const group = "update JobId";
    EACH_JOB_FIELD (field)
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->scontrol[i].name; i++)
            print_word_row(group, field->scontrol[i].name, WORD_SUPPORTED,
                           text_after(field->scontrol[i].name, "Gpu") ? BERTHS_OWN : NULL);
    for (const struct other_key *key = other_keys; key < other_keys + COUNT(other_keys); key++)
        print_word_row(group, key->name, key->support, key->note);
    print_word_row("update StepId", "TimeLimit", WORD_SUPPORTED, NULL);
}

/* ---- Reading the words ---- */

/* "KEY", "KEY=VALUE", "KEY+=VALUE" or "KEY-=VALUE" */
struct assignment {
    const char *key;
    char sign;         /* or 0 */
    const char *value; /* NULL if there is no = */
};

static struct assignment split(struct arena *arena, const char *word)
{
    size_t size = strcspn(word, "=");
    struct assignment assignment = {.value = word[size] ? word + size + 1 : NULL};
    if (size && assignment.value && strchr("+-", word[size - 1]))
        assignment.sign = word[--size];
    assignment.key = arena_copy(arena, word, size);
    return assignment;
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

static const struct other_key *find_other_key(const char *name, struct nearest *nearest)
{
    for (const struct other_key *key = other_keys; key < other_keys + COUNT(other_keys); key++) {
        nearest_offer(nearest, key->name);
        if (text_abbreviates(name, key->name, key->shortest))
            return key;
    }
    return NULL;
}

static bool refuse_value(const struct job_update *change, const char *key)
{
    say("error: Invalid %s value", key);
    say_hint(&change->parser.err);
    return false;
}

static bool refuse_key(const char *word, const char *meant)
{
    say_bare("Update of this parameter is not supported: %s", word);
    if (meant)
        say("did you mean %s=?", meant);
    say_bare("Request aborted");
    return false;
}

static bool read_other_key(struct job_update *change, const struct other_key *key, const char *value)
{
    if (key->support != WORD_SUPPORTED) {
        change->has_plumbing = true;
        return answer_unsupported("scontrol update", key->name, key->support, key->note) == 0;
    }
    text_split(&change->parser.arena, text_or(key->fields, ""), ",", &change->fields);
    return key->read(change, key, value) || refuse_value(change, key->name);
}

static bool read_job_key(struct job_update *change, const char *word)
{
    struct assignment given = split(&change->parser.arena, word);
    struct nearest nearest = {.typed = given.key};
    const struct scontrol_key *key;
    *change->parser.err.hint = '\0';
    const struct job_field *field = find_job_key(given.key, &key, &nearest);
    if (field && !given.value && field->offset == offsetof(JobSpec, nice))
        given.value = "100";
    if (field && given.value)
        return set_value(change, field, key, given.sign, given.value) || refuse_value(change, key->name);
    const struct other_key *other = field ? NULL : find_other_key(given.key, &nearest);
    if (other && !given.sign && (given.value || other->read == read_age_reset))
        return read_other_key(change, other, given.value);
    return refuse_key(word, nearest.best);
}

/* With MinCPUsNode too, the larger holds. */
static void settle_cpus(struct job_update *change)
{
    if (change->cpus <= change->options.spec.min_cpus)
        return;
    change->options.spec.min_cpus = change->cpus;
    change->request.cpus_in_all = true;
    VEC_PUSH(&change->fields, "min_cpus");
}

static void begin(struct job_update *change, ChangeJobs__Action action)
{
    job_options_begin(&change->parser, &sbatch_syntax, &change->options);
    change_jobs__init(&change->request);
    change->request.action = action;
    change->request.values = &change->options.spec;
}

static bool changes_anything(const struct job_update *change)
{
    const ChangeJobs *request = &change->request;
    return change->fields.count || request->time_change_min || request->end_time || request->resets_age;
}

static int update_by_name(struct scontrol *scontrol, struct job_update *change, const char *name)
{
    struct error err;
    JobFilter filter;
    if (!filter_build(&scontrol->client.arena, &(struct filter_options){.names = name, .users = change->user}, &filter,
                      &err))
        return say_error(NULL, &err);
    const Done *done = scontrol_send_change(scontrol, &change->request, &filter, &err);
    if (!done)
        return say_error(NULL, &err);
    if (done->count || done->n_failures)
        return scontrol_tell_failures(done);
    say("error: No jobs with name '%s'", name);
    return 1;
}

int scontrol_update_job(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(job_update, change);
    begin(&change, CHANGE_JOBS__ACTION__UPDATE);
    bool has_ids = find_key(words, count, "JobId", 3) < count;
    size_t named_at = has_ids ? count : find_key(words, count, "JobName", 4);
    for (size_t i = 0; i < count; i++)
        if (i != named_at && !read_job_key(&change, words[i]))
            return 1;
    settle_cpus(&change);
    if (!changes_anything(&change)) {
        if (!change.has_plumbing)
            say("error: No changes specified");
        return !change.has_plumbing;
    }
    RECORD_BORROW(&change.request, fields, &change.fields);
    if (!has_ids)
        return update_by_name(scontrol, &change, strchr(words[named_at], '=') + 1);
    JobFilter filter;
    if (!scontrol_read_ids(scontrol, change.ids, &filter) || scontrol_change_jobs(scontrol, &change.request, &filter))
        return 1;
    return change.changes_nodes ? scontrol_write_resize_scripts(scontrol, &filter) : 0;
}

static bool read_step_key(struct job_update *change, const char *word)
{
    struct assignment given = split(&change->parser.arena, word);
    const struct job_field *limit = job_field_named("time_limit_min");
    if (given.value && !given.sign && text_abbreviates(given.key, "StepId", 4)) {
        change->ids = given.value;
        return true;
    }
    if (!given.value || !text_abbreviates(given.key, "TimeLimit", 2))
        return refuse_key(word, NULL);
    return set_value(change, limit, limit->scontrol, given.sign, given.value) || refuse_value(change, "TimeLimit");
}

int scontrol_update_step(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(job_update, change);
    struct error err;
    JobFilter filter;
    begin(&change, CHANGE_JOBS__ACTION__UPDATE_STEPS);
    for (size_t i = 0; i < count; i++)
        if (!read_step_key(&change, words[i]))
            return 1;
    if (!filter_build(&scontrol->client.arena, &(struct filter_options){.jobs = change.ids}, &filter, &err)) {
        say_bare("Invalid StepID parameter: StepId=%s", change.ids);
        return 1;
    }
    if (!changes_anything(&change)) {
        say("error: No changes specified");
        return 1;
    }
    return scontrol_change_one(scontrol, &change.request, &filter, &err) ? 0 : say_call_failed("slurm_update", &err);
}
