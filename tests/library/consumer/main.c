#include <stackbeat/stackbeat.h>
#include <time.h>

int main(void)
{
    if (stackbeat_start("profile.pb.gz") != 0)
        return 1;
    while (clock() < CLOCKS_PER_SEC / 10)
        continue;
    return stackbeat_stop() != 0;
}
