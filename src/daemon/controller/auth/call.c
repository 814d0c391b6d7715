#include "daemon/controller/auth/call.h"

#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "lib/base/log.h"

void call_answer(const struct call *call, const Message *answer)
{
    peer_send(call->controller, call->peer, answer);
}

void call_done(const struct call *call, const char *notes)
{
    peer_send_done(call->controller, call->peer, notes);
}

void call_park(const struct call *call, uint64_t awaited)
{
    peer_park(call->controller, call->peer, call->message, awaited);
}

bool call_await_read(const struct call *call, uint64_t awaited)
{
    peer_pause(call->controller, call->peer, call->message, awaited,
               (struct progress){call->names->since_us, call->passed_job_submit});
    return false;
}

void call_await_turn(const struct call *call)
{
    errand_ask_for_turn(call->controller, call->peer->errand);
    peer_pause(call->controller, call->peer, call->message, errand_news(call->peer->errand),
               (struct progress){call->names->since_us, call->passed_job_submit});
}

bool call_names_are_known(const struct call *call, struct error *err)
{
    if (name_inquiry_is_answered(call->names))
        return true;
    return REFUSE(err, ERR_NAME_SERVICE, "nothing was changed; try again when it answers");
}

static void log_machine_refusal(const struct call *call, const char *cause)
{
    const struct relay *relay = call->peer->relay ? call->peer->relay : call->peer->via;
    if (call->names->awaited) /* it will be tried again */
        return;
    log_refusal("refused %s%s%s: %s", relay->name, *relay->name ? " at " : "", text_or(relay->end.host, "a relay here"),
                cause);
}

bool call_refuse_machine(const struct call *call, const char *text, const char *hint)
{
    log_machine_refusal(call, text);
    return FAIL_HINTED(call->err, text, "%s", hint);
}

bool call_refuse_machine_as(const struct call *call, enum error_code code, const char *hint)
{
    log_machine_refusal(call, code == ERR_ACCESS_DENIED ? hint : error_code_words(code));
    return REFUSE(call->err, code, "%s", hint);
}
