// Usage: classes std|shared|absl HOLD_US TOTAL_MS
#include "measure.h"

#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

template <class Mutex> Mutex the_lock;

struct Abseil : absl::Mutex {
    void lock()
    {
        Lock();
    }
    void unlock()
    {
        Unlock();
    }
};

template <class Mutex> NAMED void guilty()
{
    std::lock_guard<Mutex> guard(the_lock<Mutex>);
    keep_waiting();
}

template <class Mutex> NAMED void victim()
{
    TIME_WAIT(the_lock<Mutex>.lock());
    the_lock<Mutex>.unlock();
}

static absl::Mutex idlers;
static absl::CondVar condition;
static absl::Notification notification;
static bool is_done;

int main(int, char **words)
{
    std::string kind = words[1];
    uint64_t total_ns = std::stoull(words[3]) * 1000000;
    std::thread notified([] { notification.WaitForNotification(); });
    std::thread awaits([] {
        absl::MutexLock guard(&idlers);
        idlers.Await(absl::Condition(&is_done));
    });
    std::thread signalled([] {
        absl::MutexLock guard(&idlers);
        while (!is_done)
            condition.Wait(&idlers);
    });

    hold_ns = std::stoull(words[2]) * 1000;
    if (kind == "std")
        take_turns(guilty<std::mutex>, victim<std::mutex>, total_ns);
    else if (kind == "shared")
        take_turns(guilty<std::shared_timed_mutex>, victim<std::shared_timed_mutex>, total_ns);
    else
        take_turns(guilty<Abseil>, victim<Abseil>, total_ns);
    idlers.Lock();
    is_done = true;
    condition.Signal();
    idlers.Unlock();
    notification.Notify();
    notified.join();
    awaits.join();
    signalled.join();
}
