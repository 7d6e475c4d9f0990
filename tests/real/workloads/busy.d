// The collector stops threads with signals, and fibers have stacks of a few pages.
import core.atomic, core.thread, std.conv, std.stdio;

shared long total;

void work()
{
    auto fiber = new Fiber({
        foreach (i; 0 .. 600_000) {
            atomicOp!"+="(total, (to!string(i) ~ "x").length);
            Fiber.yield();
        }
    });
    while (fiber.state != Fiber.State.TERM)
        fiber.call();
}

void main()
{
    foreach (thread; [new Thread(&work).start(), new Thread(&work).start()])
        thread.join();
    writeln(total, "\ndone");
}
