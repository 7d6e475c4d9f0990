/* A unit that is one run of code, so that its range lists count from its start. */
static volatile int total;

static inline __attribute__((always_inline)) void add_odd(int value)
{
    if (__builtin_expect(value & 1, 0))
        total += value / total;
    total++;
}

__attribute__((used)) void add_all(int count)
{
    for (int i = 0; i < count; i++)
        add_odd(i * total);
}
