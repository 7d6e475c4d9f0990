"""The parser, --help, man and the completions of real shells agree on the options."""

import functools
import os
import pty
import re
import select
import subprocess

import pytest

from support import BUILD, open_directory, run, stackbeat

COMMANDS = "record report diff symbolize upload doctor".split()
OPTION = re.compile(r"^ +(?:-\w, )?(--[a-z-]+)( [A-Z]\S*)?(?:  |$| [a-z])", re.MULTILINE)


@functools.cache
def share():
    prefix = open_directory()
    run(["cmake", "--install", BUILD, "--prefix", prefix, "--component", "manual"])
    return prefix / "share"


def help_of(command):
    return run([stackbeat(), command, "--help"]).stdout


def options_of(command):
    """Each option, and whether it takes a value."""
    lines = [line for line in help_of(command).splitlines() if re.match(r" {2,6}-", line)]
    return {name: bool(value) for name, value in OPTION.findall("\n".join(lines))}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_parser_takes_what_the_help_lists(command, work):
    options = options_of(command)
    assert "--help" in options
    for name, takes_value in options.items():
        if takes_value:
            assert "needs a value" in run([stackbeat(), command, name], status=2, cwd=work).stderr
        else:
            words = dict.fromkeys([name, "--help"])
            server = {"DEBUGINFOD_URLS": work.as_uri()}
            assert "Usage:" in run([stackbeat(), command, *words], env=server).stdout


def test_man_has_every_option_and_format():
    how = {"MANPATH": share() / "man", "MANWIDTH": "1000", "LC_ALL": "C"}
    page = run(["man", "stackbeat"], env=how).stdout
    sections = dict(re.findall(r"^(\S.*)\n((?: .*\n|\n)*)", page, re.MULTILINE))
    for command in COMMANDS:
        listed = {name for name, _ in OPTION.findall(sections[f"STACKBEAT {command.upper()}"])}
        assert listed == set(options_of(command))
    formats = re.findall(r"^  (\.\S+)", help_of("report"), re.MULTILINE)
    assert formats and set(formats) <= set(re.split(r"[\s,]+", sections["OUTPUT FORMATS"]))


class Shell:
    """An interactive shell on a terminal, in which `stackbeat` prints its arguments."""

    def __init__(self, name, folder):
        command, setup = {
            "bash": (
                ["bash", "--norc", "-i"],
                f"source {share()}/bash-completion/completions/stackbeat.bash",
            ),
            "zsh": (
                ["zsh", "-f", "-i"],
                f"fpath=({share()}/zsh/site-functions $fpath); autoload compinit; compinit -u -D",
            ),
        }[name]
        self._terminal, theirs = pty.openpty()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "TERM": "dumb", "HOME": str(folder), "PS1": "ready> "},
        )
        os.close(theirs)
        self._read_until("ready> ")
        self.enter(f"{setup}; stackbeat() {{ printf '\\173%s\\175\\n' \"$*\"; }}; stackbeat set up")

    def _read_until(self, pattern):
        text = ""
        while not (found := re.search(pattern, text, re.DOTALL)):
            assert select.select([self._terminal], [], [], 60)[0], text
            text += os.read(self._terminal, 65536).decode(errors="replace")
        return found

    def enter(self, keys):
        """Returns the arguments that stackbeat got."""
        os.write(self._terminal, f"{keys}\n".encode())
        return self._read_until(r"\{([^ {}][^{}]*)\}\r\n.*ready> ")[1]

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request):
    folder = open_directory()
    (folder / "profile one.pb.gz").touch()
    (folder / "spool").mkdir()
    (folder / "spoof").touch()
    shell = Shell(request.param, folder)
    yield shell
    shell.close()


@pytest.mark.parametrize(
    "typed, completed",
    [
        ("sym", "symbolize"),
        ("--vers", "--version"),
        ("record --mode w", "record --mode wall"),
        ("record --mode=w", "record --mode=wall"),
        ("record --label a=b:c --via pt", "record --label a=b:c --via ptrace"),
        ("record -o prof", "record -o profile one.pb.gz"),
        ("record --spool spo", "record --spool spool"),
        ("record -F 10 sha512s", "record -F 10 sha512sum"),
        ("record -- sha512s", "record -- sha512sum"),
        ("record -- my-program prof", "record -- my-program profile one.pb.gz"),
        ("record my-program --lock", "record my-program --lock"),
        ("report --focus prof", "report --focus prof"),
        ("report --tree prof", "report --tree profile one.pb.gz"),
        ("diff a b --thres", "diff a b --threshold"),
        ("upload spo", "upload spool"),
    ],
)
def test_completion(shell, typed, completed):
    assert shell.enter(f"stackbeat {typed}\t").rstrip("/=") == completed


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_completes(shell, command):
    options = options_of(command)
    for name in options:
        if sum(other.startswith(name[:-1]) for other in options) == 1:
            completed = shell.enter(f"stackbeat {command} {name[:-1]}\t")
            assert completed.rstrip("=") == f"{command} {name}"
