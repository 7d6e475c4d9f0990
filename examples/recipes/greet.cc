// One line of work that is slow to compile, because of headers that it does not need.
#include <cstdio>
#include <filesystem>
#include <future>
#include <random>
#include <regex>

int main()
{
    std::puts("hello");
}
