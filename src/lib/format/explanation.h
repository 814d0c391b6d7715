/* explanation: prints what `berth why` has found, as text for people or as JSON. lib/explain works it out. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/explanation.pb-c.h"

void format_explanation(struct buf *out, const Explanation *explanation, bool colour);
void format_explanation_json(struct buf *out, const Explanation *explanation);
