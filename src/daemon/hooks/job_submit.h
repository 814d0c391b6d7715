/* job_submit: runs job_submit.lua on a job that is being submitted or changed, for the controller.
 *
 * The script is read again whenever its file has changed. */
#pragma once

#include "daemon/hooks/script.h"
#include "lib/wire/message.pb-c.h"

/* Appends the answer: the job as the script left it, or a failure. */
void job_submit_answer(struct script *script, const char *state, const JobSubmitCall *request, struct buf *frames);
