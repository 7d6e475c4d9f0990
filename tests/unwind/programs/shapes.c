/* Calls functions with every shape of frame that compilers make, between two SIGSTOPs. */
#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SHAPE __attribute__((noinline))

static volatile long sink;
static volatile int three = 3;

SHAPE static long leaf(long value)
{
    return value * 3 + sink;
}

SHAPE static void touch(volatile char *bytes)
{
    bytes[0] = (char)leaf(1);
}

SHAPE static long red_zone(long value)
{
    volatile long slots[8];

    slots[value & 7] = value;
    return slots[value & 7];
}

SHAPE static long many_saved_registers(long a, long b, long c, long d, long e, long f)
{
    long first = leaf(a), second = leaf(b + first);

    return first + second * leaf(c) + a + b + c + d + e + f;
}

SHAPE static long stack_arguments(long a, long b, long c, long d, long e, long f, long g, long h,
                                  long i)
{
    return leaf(a + b + c + d + e + f + g + h + i) + i;
}

SHAPE static long pushes_arguments(long value)
{
    return stack_arguments(value, sink, sink, sink, sink, sink, sink, sink, sink) + value;
}

SHAPE static long variadic(int count, ...)
{
    va_list arguments;
    long sum = 0;

    va_start(arguments, count);
    while (count--)
        sum += leaf(va_arg(arguments, long));
    va_end(arguments);
    return sum;
}

SHAPE static long recurse(int levels)
{
    if (levels == 0)
        return leaf(0);
    sink = recurse(levels - 1);
    return sink;
}

/* The calls before alloca() leave their frames in the space that it gives. */
SHAPE static long allocates(int levels)
{
    sink = recurse(three) + getppid();

    char *bytes = alloca((size_t)three * 100);

    touch(bytes);
    if (levels)
        sink = allocates(levels - 1);
    return bytes[0];
}

SHAPE static long realigns(void)
{
    _Alignas(64) char bytes[64];

    touch(bytes);
    return bytes[0];
}

SHAPE static long realigns_and_allocates(long a, long b, long c, long d, long e, long f, long g)
{
    _Alignas(64) char aligned[64];
    char variable[three * 16];

    touch(aligned);
    touch(variable);
    return a + b + c + d + e + f + g + aligned[0] + variable[0];
}

SHAPE static long large(void)
{
    char bytes[40000];

    touch(bytes);
    return bytes[0];
}

SHAPE static long early_return(long value)
{
    if (value < 3)
        return value;
    if (__builtin_expect(value > 1000, 0))
        abort();
    return leaf(value) + leaf(value + 1);
}

SHAPE static long tail_calls(long value)
{
    return early_return(value + 1);
}

SHAPE static long jump_table(int choice)
{
    switch (choice) {
    case 0:
        return leaf(1) + 1;
    case 1:
        return red_zone(sink) * 2;
    case 2:
        return tail_calls(1);
    case 3:
        return tail_calls(5) - 4;
    case 4:
        return realigns() + 9;
    default:
        return 0;
    }
}

static int compare(const void *left, const void *right)
{
    return (int)(leaf(*(const int *)left) - leaf(*(const int *)right));
}

SHAPE static void through_libc(void)
{
    int numbers[] = { 3, 1, 2 };
    struct timespec now;

    qsort(numbers, 3, sizeof *numbers, compare);
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void on_signal(int number)
{
    sink = early_return(number) + 1;
}

int main(void)
{
    long (*volatile indirect)(int) = allocates;

    signal(SIGUSR1, on_signal);
    kill(getpid(), SIGSTOP);
    sink = many_saved_registers(sink, sink, sink, sink, sink, sink);
    sink = pushes_arguments(sink) + variadic(2, 1L, 2L) + large();
    sink = allocates(1) + indirect(0);
    sink = realigns_and_allocates(sink, sink, sink, sink, sink, sink, sink);
    for (int i = 0; i < 2 * three; i++)
        sink = jump_table(i) & 7;
    through_libc();
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGSTOP);
    return 0;
}
