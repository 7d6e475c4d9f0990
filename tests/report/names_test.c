#include "report/names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

/* A NULL result means that the name does not change. */
struct example {
    const char *name, *result;
};

static void check(char *(*spell)(const char *), const struct example *examples)
{
    for (; examples->name; examples++) {
        char *result = spell(examples->name);

        assert_string_equal(result, examples->result ?: examples->name);
        free(result);
    }
}

static void short_names(void **state)
{
    static const struct example examples[] = {
        { "std::vector<std::pair<int, int> >::push_back(int const&)",
          "std::vector<>::push_back()" },
        { "(anonymous namespace)::f<(anonymous namespace)::T>", "(anonymous namespace)::f<>" },
        { "Less<int>::operator()(int, int) const", "Less<>::operator()() const" },
        { "operator<<(std::ostream&, A<int>)", "operator<<()" },
        { "std::operator< <char, A<char> >", "std::operator< <>" },
        { "std::operator<<char, A<char> >", "std::operator<<>" },
        { "std::operator<<<char>", "std::operator<<<>" },
        { "A<B>::operator->", "A<>::operator->" },
        { "<alloc::vec::Vec<T,A> as Drop>::drop", "<alloc::vec::Vec<> as Drop>::drop" },
        { "call<fn() -> u8>", "call<>" },
        { "net/http.(*conn).serve", NULL },
        { "unbalanced<a(b", NULL },
        { NULL, NULL },
    };

    (void)state;
    check(sb_name_short, examples);
}

static void stable_names(void **state)
{
    static const struct example examples[] = {
        { "parse.constprop.0.isra.12", "parse" },
        { "parse.part.0.cold", "parse" },
        { "parse.llvm.1234567890", "parse" },
        { "ns::parse(int) [clone .isra.0] [clone .cold]", "ns::parse(int)" },
        { "app::parse::h0123456789abcdef", "app::parse" },
        { "app[5b1f0c2d9e8a7f60]::parse", "app::parse" },
        { "main.coldStart", NULL },
        { "main.part.func1", NULL },
        { "ns::hash", NULL },
        { "sum[abc]", NULL },
        { NULL, NULL },
    };

    (void)state;
    check(sb_name_stable, examples);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(short_names),
                                        cmocka_unit_test(stable_names) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
