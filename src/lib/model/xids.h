/* xids: what each of the NVIDIA driver's error numbers means for a card, by NVIDIA's catalogue and the site's GpuXids.
 */
#pragma once

#include "lib/base/util.h"

enum { HIGHEST_XID = 999 };

enum xid_effect {
    XID_HARMLESS,      /* mostly the program's own fault */
    XID_CONTAINED,     /* a memory error that has harmed only the program */
    XID_LINK,          /* fatal or not, by details that only the kernel's log has */
    XID_LINK_IF_AGAIN, /* the same, and fatal if it comes back */
    XID_FAULT,         /* of the slice that it names, or else of the card */
    XID_CARD_FAULT,    /* of what all of a card's slices share */
};

struct xid_rule {
    enum xid_effect effect;
    const char *meaning;
};

#define GPU_XIDS_GRAMMAR "a list of Xids to add to the faults or to take from them, such as +109,-74,-144-150"

bool gpu_xids_are_valid(const char *gpu_xids);
/* Of several entries of `gpu_xids` for one Xid, the last counts. */
struct xid_rule xid_rule(uint32_t xid, const char *gpu_xids);
