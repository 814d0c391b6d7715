#include "cmd/control/scontrol_nodes.h"

#include "cmd/common/output.h"
#include "cmd/common/own_node.h"
#include "cmd/control/scontrol_words.h"
#include "lib/model/node_orders.h"

/* The value, if the word is KEY=VALUE with at least that many letters of the key; else NULL. */
static const char *value_of(struct arena *arena, const char *word, const char *key, size_t shortest)
{
    size_t size = strcspn(word, "=");
    return word[size] && text_abbreviates(arena_copy(arena, word, size), key, shortest) ? word + size + 1 : NULL;
}

/* Scripts pass quotes on that were meant for a shell. */
static char *unquote(struct arena *arena, const char *text)
{
    size_t size = strlen(text);
    bool is_quoted = size > 1 && *text == '"' && text[size - 1] == '"';
    return is_quoted ? arena_copy(arena, text + 1, size - 2) : (char *)text;
}

/* ---- update NodeName= ---- */

// clang-format off
static const struct node_key {
    const char *name;
    size_t shortest;
    enum support support;
    const char *note;
} node_keys[] = {
    {"State", 1, .note = "NoResp has no effect"}, {"Reason", 1}, {"ResumeAfter", 3}, {"Comment", 2}, {"Extra", 1},
    {"Weight", 1}, {"Features", 1},
    {"AvailableFeatures", 3, .note = "a feature that is active can be taken away"},
    {"ActiveFeatures", 3, .note = "a job can ask only for those that are active"},
    {"InstanceId", 9}, {"InstanceType", 9},
    {"NodeAddr", 5, .note = "it outlasts a reconfigure"}, {"NodeHostname", 5, .note = "it is only shown"},
    {"CertToken", 2, WORD_MISSING, "machines get their keys from `berth join`"},
    {"CpuBind", 2},
    {"Gres", 1, WORD_MISSING, "edit slurm.conf and reconfigure, or take GPUs out with `berth drain`"},
    {"Topology", 1, WORD_MISSING, "edit topology.conf, and reconfigure"},
};
// clang-format on

void scontrol_print_node_keys(void)
{
    for (const struct node_key *key = node_keys; key < node_keys + COUNT(node_keys); key++)
        print_word_row("update NodeName", key->name, key->support, key->note);
    print_word_row("update", "SuspendExcNodes", WORD_SUPPORTED, NULL);
    print_word_row("update", "SuspendExcParts", WORD_SUPPORTED, NULL);
    print_word_row("update", "SuspendExcStates", WORD_SUPPORTED, NULL);
}

static bool is_number(const Setting *setting)
{
    bool is_weight = streq(setting->key, "Weight");
    return parse_u32(setting->value, &(uint32_t){0}) ||
           list_has_ignoring_case(is_weight ? "-1,INFINITE,UNLIMITED" : "-1", setting->value);
}

/* Gives the setting its key and any state in full. False, having said why, if the word is wrong. */
static bool read_setting(struct arena *arena, const char *word, Setting *setting)
{
    const struct node_key *key = node_keys;
    while (key < node_keys + COUNT(node_keys) && !value_of(arena, word, key->name, key->shortest))
        key++;
    if (key == node_keys + COUNT(node_keys)) {
        say_bare(strchr(word, '=') ? "Update of this parameter is not supported: %s" : "Invalid input: %s", word);
        say_bare("Request aborted");
        return false;
    }
    if (key->support != WORD_SUPPORTED)
        return !answer_unsupported("scontrol update", key->name, key->support, key->note);
    setting->key = (char *)key->name;
    setting->value = unquote(arena, strchr(word, '=') + 1);
    if (list_has("ResumeAfter,Weight", key->name) && !is_number(setting)) {
        say("error: Invalid value %s for %s", word, key->name);
        return false;
    }
    if (!streq(key->name, "State"))
        return true;
    const struct keyword *state = node_order_find(setting->value);
    if (state) {
        setting->value = (char *)state->name;
        return true;
    }
    say_bare("Invalid input: %s", word);
    say_bare("Request aborted");
    say_bare("Valid states are: NoResp DRAIN FAIL FUTURE RESUME POWER_DOWN POWER_UP UNDRAIN");
    say_bare("Not all states are valid given a node's prior state");
    return false;
}

/* The last that is given, or "". */
static const char *setting_of(const Amendment *amendment, const char *key)
{
    for (size_t i = amendment->n_settings; i--;)
        if (streq(amendment->settings[i]->key, key))
            return amendment->settings[i]->value;
    return "";
}

/* NULL if the settings go together. */
static const char *find_fault(const Amendment *amendment)
{
    const char *state = setting_of(amendment, "State");
    if (!amendment->n_settings)
        return "No changes specified";
    if (*state && list_has("DOWN,DRAIN,FAIL", state) && !*setting_of(amendment, "Reason"))
        return "You must specify a reason when DOWNING or DRAINING a node. Request denied";
    if (*setting_of(amendment, "ResumeAfter") && !streq(state, "DOWN") && !streq(state, "DRAIN"))
        return "You can only specify a resume time when DOWNING or DRAINING a node. Request denied";
    return NULL;
}

static int send_update(struct scontrol *scontrol, const Message *request)
{
    struct error err;
    const Message *answer = client_call(&scontrol->client, request, MESSAGE__BODY_DONE, &err);
    if (!answer)
        return say_call_failed("slurm_update", &err);
    say_verbatim(answer->done->notes);
    return 0;
}

static int update(struct scontrol *scontrol, const char *nodes, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    Amendment amendment = AMENDMENT__INIT;
    amendment.settings = ARENA_NEW(arena, Setting *, count);
    for (size_t i = 0; i < count; i++) {
        Setting setting = SETTING__INIT;
        if (!read_setting(arena, words[i], &setting))
            return 1;
        amendment.settings[amendment.n_settings++] = arena_copy(arena, &setting, sizeof(setting));
    }
    if (find_fault(&amendment)) {
        say_bare("%s", find_fault(&amendment));
        return 1;
    }
    amendment.name = (char *)own_node_substitute(&scontrol->client, nodes);
    return send_update(scontrol, MESSAGE(CHANGE_NODES, change_nodes, &amendment));
}

int scontrol_update_nodes(struct scontrol *scontrol, const char *const *words, size_t count, size_t subject)
{
    SCOPED(words, others);
    const char *nodes = strchr(words[subject], '=') + 1;
    if (!*nodes) {
        say_bare("Invalid input: %s", words[subject]);
        return 1;
    }
    for (size_t i = 0; i < count; i++)
        if (i != subject)
            VEC_PUSH(&others, words[i]);
    return update(scontrol, nodes, others.items, others.count);
}

int scontrol_cancel_reboot(struct scontrol *scontrol, const char *const *words, size_t count)
{
    if (count == 1)
        return update(scontrol, words[0], (const char *[]){"State=CANCEL_REBOOT"}, 1);
    say_bare("%s for keyword:cancel_reboot", count ? "too many arguments" : "missing argument");
    return 1;
}

int scontrol_update_exclusions(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    int status = 0;
    for (size_t i = 0; i < count && !status; i++) {
        Setting setting = SETTING__INIT;
        const char *name = arena_copy(arena, words[i], strcspn(words[i], "+-="));
        if (!strchr(words[i], '=') ||
            !list_has_ignoring_case("SuspendExcNodes,SuspendExcParts,SuspendExcStates", name)) {
            say_bare("Invalid input: %s", words[i]);
            return 1;
        }
        setting.key = arena_copy(arena, words[i], strcspn(words[i], "="));
        setting.value = strchr(words[i], '=') + 1;
        status = send_update(scontrol, MESSAGE(CHANGE_EXCLUSIONS, change_exclusions, &setting));
    }
    return status;
}

/* ---- power and reboot ---- */

/* Returns whether the word is one of those that both commands take. */
static bool read_common_word(struct arena *arena, const char *word, ChangePower *change)
{
    const char *reason = value_of(arena, word, "Reason", 3), *action = value_of(arena, word, "Action", 3);
    if (reason)
        change->reason = unquote(arena, reason);
    else if (action)
        change->action = (char *)action;
    else if (strcaseeq(word, "ASAP"))
        change->asap = true;
    else if (strcaseeq(word, "FORCE"))
        change->force = true;
    else
        return false;
    return true;
}

/* `call` and `verb` are for the messages. */
static int send_change(struct scontrol *scontrol, ChangePower *change, const char *call, const char *verb)
{
    struct error err;
    change->nodes = (char *)own_node_substitute(&scontrol->client, change->nodes);
    client_outlast_own_job();
    const Message *answer =
        client_call(&scontrol->client, MESSAGE(CHANGE_POWER, change_power, change), MESSAGE__BODY_DONE, &err);
    if (answer && *answer->done->notes)
        say("error: Skipping %s of nodes %s due to current node state.", verb, answer->done->notes);
    if (answer)
        return 0;
    if (*err.lead)
        say("error: %s", err.lead);
    say_bare("%s error:%s", call, err.text);
    if (*err.hint)
        advise("%s", err.hint);
    return 1;
}

static bool read_power_words(struct arena *arena, const char *const *words, size_t count, ChangePower *change)
{
    if (!strcaseeq(words[0], "up") && !strcaseeq(words[0], "down")) {
        say_bare("unexpected argument: '%s'", words[0]);
        return false;
    }
    change->wish = strcaseeq(words[0], "up") ? POWER_WISH__POWER_UP : POWER_WISH__POWER_DOWN;
    for (size_t i = 1; i < count; i++) {
        if (read_common_word(arena, words[i], change))
            continue;
        if (*change->nodes || (change->asap && change->force)) {
            say_bare("invalid argument: '%s'", words[i]);
            return false;
        }
        change->nodes = (char *)words[i];
    }
    return true;
}

int scontrol_power(struct scontrol *scontrol, const char *const *words, size_t count)
{
    ChangePower change = CHANGE_POWER__INIT;
    if (count >= 2 && !read_power_words(&scontrol->client.arena, words, count, &change))
        return 1;
    if (!*change.nodes)
        say_bare("too few arguments for keyword:power");
    else if (change.wish == POWER_WISH__POWER_UP && change.asap)
        say_bare("The 'asap' argument is not valid for power up requests");
    else if (change.wish == POWER_WISH__POWER_UP && *change.reason)
        say_bare("Reason only allowed for scontrol power down operation");
    else
        return send_change(scontrol, &change, "scontrol_power_nodes", "power change");
    return 1;
}

static bool read_next_state(const char *text, NextState *next)
{
    *next = text_abbreviates(text, "DOWN", 1) ? NEXT_STATE__DOWN : NEXT_STATE__RESUME;
    if (*next == NEXT_STATE__DOWN || text_abbreviates(text, "RESUME", 1))
        return true;
    say_bare("Invalid state: %s", text);
    say_bare(" Valid states: DOWN, RESUME");
    return false;
}

int scontrol_reboot(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    ChangePower change = CHANGE_POWER__INIT;
    change.wish = POWER_WISH__REBOOT;
    for (size_t i = 0; i < count; i++) {
        const char *next = value_of(arena, words[i], "nextstate", 4);
        if (next && !read_next_state(next, &change.next_state))
            return 1;
        if (next || read_common_word(arena, words[i], &change))
            continue;
        if (*change.nodes) {
            say_bare("Multiple node lists specified");
            return 1;
        }
        change.nodes = (char *)words[i];
    }
    if (*change.nodes)
        return send_change(scontrol, &change, "scontrol_reboot_nodes", "reboot");
    say_verbatim("Missing node list. Specify ALL|<NodeList>"); /* Slurm does not end the line */
    return 1;
}
