"""A stand-in for the checks that Parca makes of a scraped profile before it stores it."""

import gzip

from fleet.pprof_files import fields, first, numbers


def broken_rules(body: bytes) -> list[str]:
    top = fields(gzip.decompress(body))
    samples, mappings, locations, functions = ([*map(fields, top[n])] for n in (2, 3, 4, 5))
    strings, type_count = top[6], len(top[1])
    lines = [fields(line) for location in locations for line in location[4]]
    labels = [fields(label) for sample in samples for label in sample[3]]

    def in_order(table):
        return [first(entry, 1) for entry in table] == list(range(1, len(table) + 1))

    def refer_within(table, field_numbers, count):
        return all(first(entry, n) <= count for entry in table for n in field_numbers)

    rules = {
        "the first string is empty": strings[:1] in ([], [b""]),
        "mapping ids count from 1": in_order(mappings),
        "function ids count from 1": in_order(functions),
        "location ids count from 1": in_order(locations),
        "mappings' strings exist": refer_within(mappings, (5, 6), len(strings) - 1),
        "functions' strings exist": refer_within(functions, (2, 3, 4), len(strings) - 1),
        "labels' strings exist": refer_within(labels, (1, 2), len(strings) - 1),
        "locations' mappings exist": refer_within(locations, (2,), len(mappings)),
        "lines' functions exist": refer_within(lines, (1,), len(functions)),
        "samples have types": type_count > 0 or not samples,
        "a sample has a value of each type": all(len(numbers(s[2])) == type_count for s in samples),
        "samples' locations exist": all(
            1 <= location <= len(locations) for s in samples for location in numbers(s[1])
        ),
        "labels have names": all(first(label, 1) for label in labels),
    }
    return [rule for rule, holds in rules.items() if not holds]
