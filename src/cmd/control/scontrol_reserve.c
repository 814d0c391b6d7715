#include "cmd/control/scontrol_reserve.h"

#include <inttypes.h>

#include "cmd/common/commands.h"
#include "lib/base/dates.h"
#include "lib/policy/sacctmgr/dump.h"

static bool add_word(struct arena *arena, ChangeReservation *request, const char *word, struct error *err)
{
    const char *equals = strchr(word, '=');
    const char *key = arena_copy(arena, word, strcspn(word, "="));
    int64_t time;
    size_t bad_at;
    if (request->verb == CHANGE_RESERVATION__VERB__UPDATE && text_abbreviates(word, "Skip", 3)) {
        settings_add(arena, &request->settings, &request->n_settings, "Skip", "");
        return true;
    }
    if (!equals)
        return text_abbreviates(word, "reservations", 3) || FAIL(err, "Unknown parameter %s", word);
    bool is_time = text_abbreviates(key, "StartTime", 1) || text_abbreviates(key, "EndTime", 1);
    if (is_time && !parse_date(equals + 1, clock_wall_ms() / 1000, DATE_FUTURE, &time, &bad_at))
        return FAIL(err, "Invalid time specification (pos=%zu): %s", bad_at, word);
    settings_add(arena, &request->settings, &request->n_settings, key,
                 is_time ? arena_printf(arena, "%" PRId64, time) : equals + 1);
    return true;
}

static const Message *send_change(struct client *client, ChangeReservation__Verb verb, const char *const *words,
                                  size_t count, struct error *err)
{
    ChangeReservation request = CHANGE_RESERVATION__INIT;
    request.verb = verb;
    for (size_t i = 0; i < count; i++)
        if (!add_word(&client->arena, &request, words[i], err))
            return NULL;
    return client_call(client, MESSAGE(CHANGE_RESERVATION, change_reservation, &request), MESSAGE__BODY_DONE, err);
}

int scontrol_reserve(struct scontrol *scontrol, ChangeReservation__Verb verb, const char *const *words, size_t count)
{
    struct error err;
    const Message *answer = send_change(&scontrol->client, verb, words, count, &err);
    if (!answer) {
        if (*err.lead)
            say("error: %s", err.lead);
        if (verb == CHANGE_RESERVATION__VERB__DELETE)
            say_bare("delete_reservation %s: %s", words[0], err.text);
        else
            say_bare("%s: %s",
                     verb == CHANGE_RESERVATION__VERB__CREATE ? "Error creating the reservation" : "slurm_update error",
                     err.text);
        say_hint(&err);
        return 1;
    }
    if (verb == CHANGE_RESERVATION__VERB__CREATE)
        print_line("Reservation created: %s", answer->done->notes);
    else if (verb == CHANGE_RESERVATION__VERB__UPDATE)
        print_line("Reservation updated.");
    return 0;
}

int scontrol_delete_reservation(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    bool is_apart = count == 2 && !strchr(words[0], '=');
    bool has_entity = text_abbreviates(words[0], "ReservationName", 3) || strcaseeq(words[0], "reservations");
    if (count > 1 && !(is_apart && has_entity)) {
        say("error: write delete ReservationName=NAME, with no other word");
        return 1;
    }
    const char *word = words[count - 1];
    if (is_apart && !strchr(word, '='))
        word = arena_printf(arena, "Name=%s", word);
    return scontrol_reserve(scontrol, CHANGE_RESERVATION__VERB__DELETE, &word, 1);
}
