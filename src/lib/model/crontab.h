/* The limits on a user's table for scrontab. */
#pragma once

enum { LARGEST_CRONTAB = 256 << 10, MAX_CRONTAB_ENTRIES = 1000 };
