#include "daemon/controller/core/name_service.h"

#include "lib/base/text.h"

void name_answer_done(struct name_answer *answer)
{
    buf_done(&answer->name);
}

static enum lookup ask_group(const struct name_service *service, void *context, const struct name_answer *user,
                             gid_t own, const char *group)
{
    gid_t wanted;
    enum lookup outcome = parse_u32(group, &wanted) ? LOOKUP_FOUND : service->gid_of(context, group, &wanted);
    if (outcome != LOOKUP_FOUND || wanted == own)
        return outcome;
    if (user->outcome != LOOKUP_FOUND)
        return user->outcome;
    return service->membership(context, buf_text(&user->name), own, wanted);
}

/* A no is only as sure as the least sure of the answers that it rests on. */
static enum lookup ask_groups(const struct name_service *service, void *context, const struct name_question *question)
{
    SCOPED(arena, arena);
    SCOPED(words, groups);
    SCOPED(name_answer, user);
    enum lookup worst = LOOKUP_NONE;
    user.outcome = service->user(context, question->uid, &user.name, &user.id);
    text_split(&arena, question->text, ",", &groups);
    VEC_EACH (group, &groups) {
        enum lookup outcome = ask_group(service, context, &user, question->gid, *group);
        if (outcome == LOOKUP_FOUND)
            return outcome;
        worst = MAX(worst, outcome);
    }
    return worst;
}

void name_service_ask(const struct name_service *service, void *context, const struct name_question *question,
                      struct name_answer *answer)
{
    switch (question->kind) {
    case NAME_OF_USER:
        answer->outcome = service->user(context, question->uid, &answer->name, &answer->id);
        break;
    case NAME_OF_GROUP:
        answer->outcome = service->group(context, question->gid, &answer->name);
        break;
    case UID_OF_NAME:
        answer->outcome = service->uid_of(context, question->text, &answer->id);
        break;
    case IS_IN_GROUPS:
        answer->outcome = ask_groups(service, context, question);
        break;
    }
}
