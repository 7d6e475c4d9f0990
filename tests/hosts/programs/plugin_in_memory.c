/* Runs a library that has no path. */
#include "plugin.h"

int main(void)
{
    spent("main;work_a", load_plugin_copy("plugin_a.so").work(200));
    return finish();
}
