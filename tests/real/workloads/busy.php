<?php
// Fibers, a signal, a child, and the time limit, which PHP keeps with ITIMER_PROF.
$fiber = new Fiber(function () {
    for ($i = 0; ; $i++)
        Fiber::suspend(crc32(md5("$i")) % 100);
});
$sum = $fiber->start();
for ($i = 0; $i < 300000; $i++)
    $sum += $fiber->resume();
echo "$sum\n";
pcntl_async_signals(true);
pcntl_signal(SIGUSR1, fn() => print("signal\n"));
posix_kill(getmypid(), SIGUSR1);
echo shell_exec("echo child");
register_shutdown_function(fn() => print("done\n"));
set_time_limit(1);
while (true);
