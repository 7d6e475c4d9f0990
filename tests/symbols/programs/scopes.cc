// Functions that GCC gives no linkage name, so that their scopes must be worked out.
#define INLINED inline __attribute__((always_inline))

volatile int sink;

namespace shop
{
namespace
{
struct Till {
    INLINED void ring(int price)
    {
        sink += price;
    }
};
} // namespace

template <class T> INLINED T twice(T value)
{
    sink = 2;
    return value * sink;
}

template <class Step> __attribute__((noinline)) void repeat(Step step)
{
    for (int i = 0; i < sink; i++)
        step(i);
}

__attribute__((noinline)) void open()
{
    repeat([](int price) __attribute__((noinline)) { Till().ring(twice(price)); });
}
} // namespace shop

int main()
{
    shop::open();
}
