#include "base/array.h"
#include "symbols/symbol_text.h"

#include "../capture/check.h"

#include <stdio.h>
#include <string.h>

static struct sb_symbol_text text;

static const char *spell(const char *symbol, bool is_stub, enum sb_demangle_stack stack)
{
    sb_symbol_spell((struct sb_symbol){ .name = symbol, .is_stub = is_stub }, stack, &text);
    return text.name;
}

static void spells_names_as_the_source_does(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "main", "main" },
        { "memcpy@@GLIBC_2.14", "memcpy" },
        { "_ZN4node5StartEiPPc", "node::Start" },
        { "_ZNSt6vectorIiSaIiEE9push_backERKi.cold",
          "std::vector<int, std::allocator<int> >::push_back" },
        { "_Znwm@GLIBCXX_3.4", "operator new" },
        { "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
        { "_ZN4shop4open17h0123456789abcdefE.llvm.42", "shop::open" },
        { "_RNvCs1234_4shop4open", "shop::open" },
        { "_ZN4nodeBROKEN", "_ZN4nodeBROKEN" },
        { "_Reset", "_Reset" },
        { "_Z5solvei._omp_fn.1", "solve._omp_fn.1" },
        { "_D6dnames__T4GridTiZQi5sweepMFNbNilZv", "dnames.Grid!(int).Grid.sweep" },
        { "_D4shop4Cart5totalMxFZl.part.0", "shop.Cart.total" },
        { "_DYNAMIC", "_DYNAMIC" },
        { "camlShop__Cart__total_154", "Shop.Cart.total" },
        { "camlShop.$2b$2b_2205", "Shop.++" },
        { "caml_alloc_small", "caml_alloc_small" },
        { "__solver_MOD_relax", "solver::relax" },
        { "__solver_MOD_relax._omp_fn.0", "solver::relax._omp_fn.0" },
        { "_ada_shop", "shop" },
        { "uv__run", "uv__run" },
    };

    for (size_t i = 0; i < SB_COUNT_OF(cases); i++)
        assert_string_equal(spell(cases[i][0], false, SB_DEMANGLE_SMALL_STACK), cases[i][1]);
    assert_string_equal(spell("_Znwm", true, SB_DEMANGLE_SMALL_STACK), "operator new@plt");
    assert_string_equal(text.system_name, "_Znwm@plt");
}

static void ada_is_demangled_where_it_is_known_to_be_ada(void **state)
{
    (void)state;
    const struct sb_symbol symbol = { .name = "shop__cart__Oadd__2", .is_ada = true };

    sb_symbol_spell(symbol, SB_DEMANGLE_SMALL_STACK, &text);
    assert_string_equal(text.name, "shop.cart.\"+\"");
}

static void long_symbols_need_the_large_stack(void **state)
{
    (void)state;
    char symbol[2048] = "_ZN";

    for (int i = 0; i < 300; i++)
        strcat(symbol, "3box");
    strcat(symbol, "E");
    assert_string_equal(spell(symbol, false, SB_DEMANGLE_SMALL_STACK), symbol);
    assert_memory_equal(spell(symbol, false, SB_DEMANGLE_LARGE_STACK), "box::box::", 10);
}

/* Each argument is a pair of the one before it, so the whole name would take gigabytes. */
static void a_name_that_explodes_is_cut(void **state)
{
    (void)state;
    char symbol[1024] = "_Z1fI1pIiiE";

    for (const char *back = "123456789ABCDEFGHIJKLMNOPQRSTUVW"; *back; back++)
        sprintf(symbol + strlen(symbol), "S0_IS%c_S%c_E", *back, *back);
    strcat(symbol, "Evv");
    spell(symbol, false, SB_DEMANGLE_SMALL_STACK);
    assert_int_equal(strlen(text.name), SB_NAME_BYTES - 1);
    assert_string_equal(text.name + SB_NAME_BYTES - 4, "...");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spells_names_as_the_source_does),
        cmocka_unit_test(ada_is_demangled_where_it_is_known_to_be_ada),
        cmocka_unit_test(long_symbols_need_the_large_stack),
        cmocka_unit_test(a_name_that_explodes_is_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
