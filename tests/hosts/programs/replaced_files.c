/* A deployment replaces the program and its library while they run. */
#include "plugin.h"

int main(int argc, char **argv)
{
    struct plugin plugin = load_plugin("./plugin_a.so");

    (void)argc;
    never("work_b");
    spent("main;work_a", plugin.work(150));
    CHECK(link("plugin_b.so", "new") == 0 && rename("new", argv[0]) == 0);
    CHECK(rename("plugin_b.so", "plugin_a.so") == 0);
    spent("main;work_a", plugin.work(150));
    return finish();
}
