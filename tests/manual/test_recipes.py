"""The commands of docs/recipes.md, run as they stand, lead to the answers that the page gives."""

import re
import shutil
import textwrap

import pytest

from support import ROOT, Setting, built, compile_program, run, stackbeat

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", PAGE, flags=re.M))

# A share of a half or more, and the lines of a tree up to the name.
MOST = r"(?:[5-9]\d|100)\.\d%[ |`-]+"
# Patterns that the output of each recipe must match.
ANSWERS = {
    "A slow program": [rf"{MOST}add_word ", rf"{MOST}find_word ", r"%\s+30\s+if \(word->hash"],
    "A slow build": [r"Command\n.*cc1plus .* greet\.cc "],
    "A running server": [rf"{MOST}keysCommand "],
    "Rare slow requests": [rf"{MOST}wait_for_database "],
    "A leak": [r"Allocated: [\d.]+ GiB", r"Never freed: [\d.]+ MiB", rf"MiB +{MOST}read_header "],
    "A lock": [
        rf"{MOST}ledger_mutex ",
        rf"held by .*{MOST}write_audit ",
        rf"wanted by .*{MOST}deposit ",
    ],
    "Python": [
        rf"{MOST}total_of \(orders\.py\)(?s:.*){MOST}sqlite3_step ",
        rf"{MOST}13 +return database\.execute",
    ],
    "A CI gate": [r"grew +find_word\n", r"stackbeat: find_word grew by", r"\n1\n"],
    "Always on": [r"0001-\S+\.pb\.gz\n\S+\.pb\.gz\n", rf"{MOST}find_word "],
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.M | re.S)


def transcript(title):
    """The recipe's commands, and the output that the page shows."""
    commands, shown = [], ""
    for line in "".join(blocks(RECIPES[title], "console")).splitlines(keepends=True):
        if line.startswith("$ "):
            commands.append(line[2:])
        elif line.startswith("> "):
            commands[-1] += line[2:]
        else:
            shown += line
    return commands, shown


def script(commands):
    """It stops at a command that fails, unless the next one shows the status."""
    text = "exec 2>&1\n"
    for command, following in zip(commands, [*commands[1:], ""]):
        text += command if following == "echo $?\n" else f"{{ {command}}} || exit\n"
    return text


def lacking(title, output):
    return [answer for answer in ANSWERS[title] if not re.search(answer, output)]


def test_every_recipe_has_an_answer():
    assert list(RECIPES) == list(ANSWERS)


@pytest.mark.parametrize("title", ANSWERS)
def test_the_page_shows_the_answer(title):
    assert lacking(title, transcript(title)[1]) == []


def test_the_quoted_code_is_the_example_s():
    (quoted,) = blocks(PAGE, "c")
    assert textwrap.indent(quoted, "    ") in (ROOT / "examples/slow_requests.c").read_text()


@pytest.mark.parametrize("rights", ["user", "no-perf"])
@pytest.mark.parametrize("title", ANSWERS)
def test_the_commands_give_the_answer(title, rights, work):
    prefix = [compile_program(ROOT / "tests/outside/without_perf.c")] if rights == "no-perf" else []
    commands, _ = transcript(title)
    if any("--pid" in command for command in commands):
        findings = run([*prefix, stackbeat(), "doctor"], setting=Setting.USER).stdout
        if not re.search(r"yes +--pid", findings):
            pytest.skip("this user may not attach")

    # The build stands in for the installation that the page begins with.
    shutil.copytree(ROOT / "examples", work / "examples")
    shutil.copytree(ROOT / "include", work / "include")
    (work / "stackbeat.pc").write_text(
        f"libdir={built()}\nName: stackbeat\nDescription: the build\nVersion: 0\n"
        f"Cflags: -I{work}/include\nLibs: -L${{libdir}} -lstackbeat\n"
    )
    folder = work / "examples/recipes"
    folder.chmod(0o777)
    env = {"PATH": f"{built()}:/usr/bin:/bin", "PKG_CONFIG_PATH": work, "MAKEFLAGS": ""}

    command = [*prefix, "bash", "-c", script(commands)]
    output = run(command, setting=Setting.USER, env=env, cwd=folder).stdout
    assert lacking(title, output) == [], output
