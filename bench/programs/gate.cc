// gate ROUNDS EFFORT: three unlike jobs in turn. EFFORT, usually 1000, sizes only the smallest.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#define JOB __attribute__((noinline)) static uint64_t

JOB sort_numbers(std::minstd_rand &random)
{
    std::vector<uint32_t> numbers(48000);

    std::generate(numbers.begin(), numbers.end(), std::ref(random));
    std::sort(numbers.begin(), numbers.end());
    return numbers[numbers.size() / 2];
}

JOB fill_index(std::minstd_rand &random)
{
    std::map<uint32_t, std::string> index;

    for (int entry = 0; entry < 16000; entry++)
        index[random() % 50000] = std::to_string(entry);
    return index.size();
}

JOB scramble(uint64_t state, long steps)
{
    for (long step = 0; step < steps; step++)
        state = (state ^ state >> 29) * 0x9e3779b97f4a7c15U;
    return state;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;

    long rounds = strtol(argv[1], nullptr, 10), effort = strtol(argv[2], nullptr, 10);
    std::minstd_rand random(rounds);
    volatile uint64_t result = 1;

    for (long round = 0; round < rounds; round++)
        result = scramble(result + sort_numbers(random) + fill_index(random), 400 * effort);
    return 0;
}
