/* A tree that changes while it is being removed. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/node/tree_removal.h"
#include "support.h"

static void (*change)(void);

/* Takes the place of libc's, so that the change comes just as the walk has reached "cue". */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int unlinkat(int dir, const char *name, int flags)
{
    int result = (int)syscall(SYS_unlinkat, dir, name, flags);
    void (*due)(void) = streq(name, "cue") ? change : NULL;
    if (due) {
        change = NULL;
        due();
    }
    return result;
}

/* The folder that is kept has a namesake of each in the tree. */
static bool remove_with(void (*meanwhile)(void), struct error *err)
{
    const char *folders[] = {"top", "top/a", "top/a/b", "kept", "kept/a", "kept/b"};
    for (size_t i = 0; i < COUNT(folders); i++)
        assert_true(dir_make(folders[i], 0700));
    write_text("top/a/cue", "");
    write_text("kept/b/file", "");
    change = meanwhile;
    bool ok = tree_remove(AT_FDCWD, "top", err);
    assert_null(change);
    assert_int_equal(access("kept/a", F_OK), 0);
    assert_int_equal(access("kept/b/file", F_OK), 0);
    return ok;
}

static void move_out(void)
{
    assert_int_equal(rename("top/a", "kept/moved"), 0);
}

TEST(a_folder_that_is_moved_away_stops_the_walk)
{
    struct error err;
    assert_false(remove_with(move_out, &err));
    assert_contains(err.text, "moved meanwhile");
    assert_true(tree_remove(AT_FDCWD, "top", &err));
    assert_int_equal(access("top", F_OK), -1);
}

static void swap_for_link(void)
{
    assert_int_equal(rmdir("top/a/b"), 0);
    assert_int_equal(symlink("../../kept/b", "top/a/b"), 0);
}

TEST(a_folder_that_becomes_a_link_is_not_followed)
{
    remove_with(swap_for_link, &(struct error){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_folder_that_is_moved_away_stops_the_walk),
        CASE(a_folder_that_becomes_a_link_is_not_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
