/* Only classifies text: nothing here opens a socket. */
#include "base/address.h"
#include "base/text.h"

static void test_public(void) {
    for (const char *const *p =
             NAMES("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.0.1",
                   "100.64.0.1", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "::ffff:127.0.0.1",
                   "64:ff9b::a00:1", "2002:a00:1::", "no address");
         *p; p++)
        g_assert_false(address_is_public(*p));
    for (const char *const *p = NAMES("172.32.0.1", "100.128.0.1", "11.0.0.1", "2600::1"); *p; p++)
        g_assert_true(address_is_public(*p));
}

static void test_loopback(void) {
    for (const char *const *p = NAMES("localhost", "LOCALHOST", "127.9.9.9", "::1", "[::1]"); *p; p++)
        g_assert_true(address_is_loopback(*p));
    for (const char *const *p = NAMES("localhost.example", "127.0.0.1.example", "0.0.0.0", "[::]", ""); *p;
         p++)
        g_assert_false(address_is_loopback(*p));
}

static void test_other_spellings_of_loopback_are_refused(void) {
    for (const char *const *p = NAMES("localhost", "2130706433", "0x7f.1", "[::ffff:7f00:1]"); *p; p++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(address_resolve_public(*p, &error));
        g_assert_error(error, SB_ERROR, SB_ERROR_FORBIDDEN);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address/public", test_public);
    g_test_add_func("/address/loopback", test_loopback);
    g_test_add_func("/address/other-spellings", test_other_spellings_of_loopback_are_refused);
    return g_test_run();
}
