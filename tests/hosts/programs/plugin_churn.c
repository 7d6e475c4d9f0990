/* Two libraries with different names and frame sizes take turns at one address. */
#include "plugin.h"

INLINED void visit(const char *path, const char *stack)
{
    struct plugin plugin = load_plugin(path);

    spent(stack, plugin.work(about(2.5)));
    CHECK(dlclose(plugin.handle) == 0);
}

FRAME static void visit_a(void)
{
    visit("./plugin_a.so", "main;visit_a;work_a");
}

FRAME static void visit_b(void)
{
    visit("./plugin_b.so", "main;visit_b;work_b");
}

int main(void)
{
    never("visit_a;work_b");
    never("visit_b;work_a");
    for (int i = 0; i < sized(100, 2000); i++) {
        visit_a();
        visit_b();
    }
    return finish();
}
