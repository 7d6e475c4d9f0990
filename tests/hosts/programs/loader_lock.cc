// Threads that hold or want the loader's lock nearly all the time.
#include "host.h"

#include <execinfo.h>
#include <link.h>
#include <stdexcept>

static void take_loader_lock()
{
    void *frames[16];

    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
    CHECK(backtrace(frames, COUNT_OF(frames)) > 0);
    try {
        throw std::runtime_error("caught below");
    } catch (const std::exception &error) {
        CHECK(error.what()[0] == 'c');
    }
}

extern "C" {

// While an exception lands, no unwinder can see past the C++ runtime: hence no claim here.
FRAME static void *contender(void *)
{
    repeat_for(sized(60, 2000), take_loader_lock);
    return nullptr;
}

FRAME static int lock_holder(dl_phdr_info *, size_t, void *)
{
    spent("main;lock_holder", burn_ms(sized(200, 2000)));
    return 1;
}
}

int main()
{
    run_threads(4, contender);
    dl_iterate_phdr(lock_holder, nullptr);
    return finish();
}
