/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/files.h"
#include "lib/base/text.h"

#define TEST(name) static void name(UNUSED void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

/* Each test runs in an empty directory of its own. */
int enter_scratch(void **state);
int leave_scratch(void **state);

void write_text(const char *path, const char *text);
void assert_contains(const char *text, const char *part);
/* A number below `count`, the same for the same seed on every machine. */
uint32_t pick(uint64_t *seed, uint32_t count);
#define ONE_OF(seed, ...) ((char *[]){__VA_ARGS__})[pick(seed, COUNT(((char *[]){__VA_ARGS__})))]
