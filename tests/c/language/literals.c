// Characters, strings and floating constants.
#include <assert.h>
#include <string.h>

static const char *name(void) { return __func__; }

int main(void) {
    assert('\377' == (char)-1 && '\x41' == 'A' && '\0' == 0 && '\e' == 27 && '\'' == 39 && '"' == 34);
    assert(L'\xffffffff' == -1 && u'é' == 0xe9 && U'\U0001F600' == 0x1f600 && sizeof u'a' == 2);
    assert(sizeof "a\0b" == 4 && "\1234"[0] == 0123 && "\1234"[1] == '4' && "\x4" "1"[1] == '1');
    assert(!strcmp("\u00e9", "\xc3\xa9") && !strcmp(u8"é", "é") && !strcmp(name(), "name"));
    assert(sizeof(L"é" "é") == 12 && ("é" L"x")[0] == 0xe9 && sizeof u"😀" == 6 && u"😀"[1] == 0xde00);
    assert((unsigned long)L"wide" % 4 == 0 && (unsigned long)u"odd" % 2 == 0);

    char exact[3] = "abc", roomy[6] = {"ab"}, sized[] = "abc";
    assert(!memcmp(exact, "abc", 3) && !memcmp(roomy, "ab\0\0\0", 6) && sizeof sized == 4);

    assert(0x1.8p1 == 3 && 0x.8p0f == 0.5 && 1e2 == 100 && 09.5 == 9.5 && 1.e1L == 10 && .5f == 0.5);
    assert(0.1f != 0.1 && 0.1 != 0.1L && (float)0.1 == 0.1f && 4.9e-324 > 0 && 1e-4950L > 0);
    // Rounding to double first would give 1.
    assert(1.00000005960464477539062500001f > 1);
    return 0;
}
