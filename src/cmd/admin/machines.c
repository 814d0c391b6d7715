/* berth token, machines and revoke. */
#include <errno.h>
#include <sys/random.h>

#include "cmd/admin/daemons.h"
#include "cmd/admin/token.h"
#include "cmd/common/commands.h"
#include "lib/base/dates.h"
#include "lib/base/units.h"
#include "lib/client/client.h"
#include "lib/format/json.h"

enum { DEFAULT_VALID_S = 3600 };

struct token_options {
    bool compute, login, admin, cancel;
    const char *valid;
    uint32_t port;
};

#define TOKEN_OPTION(type, member) type, offsetof(struct token_options, member), NULL

static const struct option_row token_rows[] = {
    {"compute", 0, NULL, TOKEN_OPTION(OPTION_FLAG, compute), "the machine runs jobs; this is the default"},
    {"login", 0, NULL, TOKEN_OPTION(OPTION_FLAG, login), "any ordinary user can submit from it"},
    {"admin", 0, NULL, TOKEN_OPTION(OPTION_FLAG, admin), "root and administrators keep their rights on it"},
    {"valid", 0, "TIME", TOKEN_OPTION(OPTION_TEXT, valid), "minutes, MM:SS or D-HH:MM:SS; by default an hour"},
    {"port", 0, "PORT", TOKEN_OPTION(OPTION_COUNT, port), "for the controller to listen on; by default SlurmctldPort"},
    {"cancel", 0, NULL, TOKEN_OPTION(OPTION_FLAG, cancel), "make every token useless, and print none"},
};

static const struct command_syntax token_syntax = {
    .name = "berth token",
    .operands = "",
    .purpose = "Print a line that joins other machines to this cluster. Any number can use it until it expires. The "
               "first one\n"
               "makes the controller listen on the network.",
    .rows = token_rows,
    .count = COUNT(token_rows),
    .prefixes = "",
    .usage_status = 2,
};

static const char *describe_role(struct arena *arena, const Role *role)
{
    SCOPED(words, names);
    SCOPED(buf, text);
    if (role->compute)
        VEC_PUSH(&names, "compute");
    if (role->login)
        VEC_PUSH(&names, "login");
    if (role->admin)
        VEC_PUSH(&names, "admin");
    text_join(&text, names.items, names.count, ",");
    return arena_strdup(arena, buf_text(&text));
}

static bool read_validity(const char *text, uint32_t *valid_s, struct error *err)
{
    *valid_s = DEFAULT_VALID_S;
    if (text && (!parse_seconds(text, valid_s) || *valid_s == 0 || *valid_s == UNLIMITED))
        return FAIL_HINTED(err, "Invalid --valid specification", "write minutes, MM:SS, HH:MM:SS or D-HH:MM:SS");
    return true;
}

static void print_token(const TokenMade *made, const struct token *token, const Role *role)
{
    SCOPED(arena, arena);
    SCOPED(buf, line);
    SCOPED(buf, expiry);
    token_format(&line, made->addresses, made->n_addresses, token);
    print_line("berth join %s", buf_text(&line));
    format_date(&expiry, made->expiry, "");
    advise("run that on each %s machine before %s, and keep it secret", describe_role(&arena, role), buf_text(&expiry));
}

static bool make_token(struct client *client, const struct token_options *options, struct error *err)
{
    Role role = ROLE__INIT;
    role.login = options->login;
    role.admin = options->admin;
    role.compute = options->compute || !(options->login || options->admin);
    MakeToken request = MAKE_TOKEN__INIT;
    request.role = &role;
    request.port = options->port;
    if (!read_validity(options->valid, &request.valid_s, err))
        return false;
    if (options->port > UINT16_MAX)
        return FAIL_HINTED(err, "Invalid --port specification", "write a number up to 65535");
    struct token token;
    if (getrandom(token.secret, sizeof(token.secret), 0) != sizeof(token.secret))
        return FAIL(err, "cannot get random numbers: %s", strerror(errno));
    if (!options->cancel)
        request.secret = (ProtobufCBinaryData){.len = sizeof(token.secret), .data = token.secret};

    const Message *answer =
        client_call(client, MESSAGE(MAKE_TOKEN, make_token, &request), MESSAGE__BODY_TOKEN_MADE, err);
    if (!answer)
        return false;
    if (options->cancel)
        return true;
    const TokenMade *made = answer->token_made;
    if (made->cluster_key.len != KEY_SIZE)
        return FAIL(err, "the controller's answer makes no sense");
    memcpy(token.cluster_key.bytes, made->cluster_key.data, KEY_SIZE);
    if (!relay_start_if_own(client->state, err))
        return false;
    print_token(made, &token, &role);
    return true;
}

int token_main(const char *const *words, size_t count)
{
    struct token_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){.syntax = &token_syntax, .record = &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    return make_token(&client, &options, &err) ? 0 : say_error(NULL, &err);
}

static const struct option_row list_rows[] = {{"json", 0, NULL, OPTION_FLAG, 0, NULL, "write JSON"}};
static const struct command_syntax list_syntax = {
    .name = "berth machines",
    .operands = "",
    .purpose = "List the machines that have joined.",
    .rows = list_rows,
    .count = COUNT(list_rows),
    .prefixes = "",
    .usage_status = 2,
};

static const char *state_of(const Machine *machine)
{
    if (machine->revoke_time)
        return "revoked";
    return machine->connected ? "connected" : "away";
}

static void print_machines(const MachineList *list, struct arena *arena)
{
    int name_width = strlen("MACHINE"), address_width = strlen("ADDRESS");
    for (size_t i = 0; i < list->n_machines; i++) {
        name_width = MAX(name_width, (int)strlen(list->machines[i]->name));
        address_width = MAX(address_width, (int)strlen(list->machines[i]->address));
    }
    print_line("%-*s  %-*s  %-9s  %-19s  ROLE", name_width, "MACHINE", address_width, "ADDRESS", "STATE", "JOINED");
    for (size_t i = 0; i < list->n_machines; i++) {
        SCOPED(buf, joined);
        const Machine *machine = list->machines[i];
        format_date_iso(&joined, machine->join_time);
        print_line("%-*s  %-*s  %-9s  %-19s  %s", name_width, machine->name, address_width, machine->address,
                   state_of(machine), joined.data, describe_role(arena, machine->role));
    }
}

static void print_machines_json(const MachineList *list, struct arena *arena)
{
    SCOPED(buf, text);
    json_t *machines = json_array();
    for (size_t i = 0; i < list->n_machines; i++) {
        const Machine *machine = list->machines[i];
        json_array_append_new(machines, json_pack("{sosososIso}", "name", json_text(machine->name), "address",
                                                  json_text(machine->address), "state", json_text(state_of(machine)),
                                                  "joined", (json_int_t)machine->join_time, "role",
                                                  json_text(describe_role(arena, machine->role))));
    }
    format_json(&text, json_pack("{so}", "machines", machines));
    print(&text);
}

static int by_name(const void *a, const void *b)
{
    return text_compare_natural((*(Machine *const *)a)->name, (*(Machine *const *)b)->name);
}

int machines_main(const char *const *words, size_t count)
{
    bool json = false;
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){.syntax = &list_syntax, .record = &json};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    const Message *answer =
        client_call(&client, EMPTY_MESSAGE(LIST_MACHINES, list_machines), MESSAGE__BODY_MACHINE_LIST, &err);
    if (!answer)
        return say_error(NULL, &err);
    sort(answer->machine_list->machines, answer->machine_list->n_machines, sizeof(Machine *), by_name);
    if (json)
        print_machines_json(answer->machine_list, &client.arena);
    else
        print_machines(answer->machine_list, &client.arena);
    return 0;
}

static const struct option_row revoke_rows[] = {
    {"forget", 0, NULL, OPTION_FLAG, 0, NULL, "also take out a node that has no line in slurm.conf"}};
static const struct command_syntax revoke_syntax = {
    .name = "berth revoke",
    .operands = "MACHINES",
    .purpose = "Shut machines out of the cluster at once. Their nodes go down, and their jobs are requeued.",
    .rows = revoke_rows,
    .count = COUNT(revoke_rows),
    .prefixes = "",
    .usage_status = 2,
};

int revoke_main(const char *const *words, size_t count)
{
    bool forget = false;
    struct error err;
    SCOPED(buf, names);
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){.syntax = &revoke_syntax, .record = &forget};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    if (parser.operands.count == 0) {
        parser_complain(&parser, COMPLAINT_ERROR, 2, "name a machine; `berth machines` lists them");
        return say_complaint(&parser);
    }
    text_join(&names, parser.operands.items, parser.operands.count, ",");
    Revoke request = REVOKE__INIT;
    request.names = names.data;
    request.forget = forget;
    if (!client_call(&client, MESSAGE(REVOKE, revoke, &request), MESSAGE__BODY_DONE, &err))
        return say_error(NULL, &err);
    return 0;
}
