"""Inflated debug sections are kept between runs, and what is kept never changes a name."""

import os

import pytest

from support import compile_text, open_directory
from symbols import lookup

MIB = 1 << 20


@pytest.fixture(scope="module")
def profile():
    fields = "".join(f"int field_{n};" for n in range(30_000))
    source = f"""
        struct {{ {fields} }} large;
        static inline __attribute__((always_inline)) int inner(void) {{ return large.field_1++; }}
        int main(void) {{ return inner(); }}
    """
    binary = compile_text(source, "-g", "-gz")
    return lookup.write_profile(binary, dict(lookup.functions(binary))["main"])


def name(profile, **env):
    named, outcome = lookup.symbolize(profile, env=env)
    chains = lookup.read_chains(named)
    assert "inner" in str(chains) and "corrupt" not in outcome.stderr
    return chains


def kept(cache):
    return sorted((cache / "stackbeat/sections").iterdir())


def test_second_run_uses_what_the_first_kept(profile):
    cache = open_directory()
    first = name(profile, XDG_CACHE_HOME=cache)
    inodes = {path: path.stat().st_ino for path in kept(cache)}
    assert inodes and all(path.stat().st_mode & 0o077 == 0 for path in inodes)
    for path in inodes:
        os.utime(path, (0, 0))
    assert name(profile, XDG_CACHE_HOME=cache) == first
    assert {path: path.stat().st_ino for path in kept(cache)} == inodes
    assert all(path.stat().st_mtime > 0 for path in inodes)


@pytest.mark.parametrize("damage", [lambda b: b[:-5], lambda b: bytes(999) + b[999:]])
def test_damaged_file_is_replaced(profile, damage):
    cache = open_directory()
    first = name(profile, XDG_CACHE_HOME=cache)
    contents = {path: path.read_bytes() for path in kept(cache)}
    for path, whole in contents.items():
        path.write_bytes(damage(whole))
    assert name(profile, XDG_CACHE_HOME=cache) == first
    assert {path: path.read_bytes() for path in kept(cache)} == contents


def test_longest_unused_file_makes_room(profile):
    cache = open_directory()
    folder = cache / "stackbeat/sections"
    folder.mkdir(parents=True)
    for age, file in enumerate(["older", "newer"]):
        with open(folder / file, "wb") as sparse:
            sparse.truncate(64 * MIB)
        os.utime(folder / file, (age, age))
    name(profile, XDG_CACHE_HOME=cache)
    assert [path.name for path in kept(cache) if path.name.endswith("er")] == ["newer"]


def test_home_of_another_user_is_left_alone(profile):
    if os.geteuid() != 0:
        pytest.skip("only root can write in another's home")
    home = open_directory()
    os.chown(home, 65534, 65534)
    name(profile, XDG_CACHE_HOME="", HOME=home)
    assert not list(home.iterdir())
