/* dlopen searches the RUNPATH of its caller, so a wrapper in between breaks it. */
#include "plugin.h"

int main(void)
{
    spent("main;work_a", load_plugin("plugin_a.so").work(200));
    return finish();
}
