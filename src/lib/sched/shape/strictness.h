/* strictness: a job may hold out for better links or fewer switches than it needs, so it has two demands. */
#pragma once

enum strictness { AS_ASKED, RELAXED, STRICTNESSES };
