/* A recipe arrives as it was sent. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/recipe.h"
#include "tests/support/testing.h"

static struct sf_error err;

static struct sf_recipe *send_and_receive(struct sf_recipe sent)
{
    int fd;
    struct sf_recipe *received;
    assert_int_equal(sf_recipe_seal(&sent, &fd, &err), 0);
    assert_int_equal(sf_recipe_read(fd, &received, &err), 0);
    close(fd);
    return received;
}

static void a_file_needs_no_settings(void **state)
{
    struct sf_recipe *recipe = send_and_receive((struct sf_recipe){ "/a.ini", "/", NULL, 0 });
    assert_string_equal(recipe->path, "/a.ini");
    assert_int_equal(recipe->setting_count, 0);
    free(recipe);
}

static void settings_need_no_file(void **state)
{
    static const char *const settings[] = { "separator=\n", "", "files=a b" };
    struct sf_recipe *recipe =
        send_and_receive((struct sf_recipe){ NULL, "/data", settings, COUNT_OF(settings) });
    assert_null(recipe->path);
    assert_string_equal(recipe->folder, "/data");
    assert_int_equal(recipe->setting_count, COUNT_OF(settings));
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_string_equal(recipe->settings[i], settings[i]);
    free(recipe);
}

static void an_unterminated_recipe_is_refused(void **state)
{
    static const char bytes[] = "/a.ini\0/\0seed=1";
    int fd = memfd_create("recipe", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, sizeof(bytes) - 1), sizeof(bytes) - 1);
    struct sf_recipe *recipe;
    assert_int_equal(sf_recipe_read(fd, &recipe, &err), -EPROTO);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_needs_no_settings),
        cmocka_unit_test(settings_need_no_file),
        cmocka_unit_test(an_unterminated_recipe_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
