/* The facts of the X protocol that both ends of --x11 need. */
#pragma once

#define X11_COOKIE_NAME "MIT-MAGIC-COOKIE-1"

enum { X11_COOKIE_SIZE = 16, X11_FIRST_PORT = 6000 };
