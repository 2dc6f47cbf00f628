"""Help, the man pages and completion, which all follow from the programs' own tables."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from gpu_packets import gpu_log
from harness import BUILD, TIMEOUT
from terminal import Terminal

ROOT = Path(__file__).parents[2]
ODD_NAME = "odd $(name) a:b"


def output(program, *arguments):
    return subprocess.check_output([BUILD / program, *arguments], text=True, timeout=TIMEOUT)


def suggestions(*words):
    lines = output("gtracectl", "__complete", *words).splitlines()
    return [line.partition("\t")[0] for line in lines]


def options_in(text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


def manual(name):
    return (BUILD / name).read_text().replace("\\-", "-")


@pytest.fixture(scope="module")
def helps():
    return {command: output("gtracectl", "help", command) for command in suggestions("")}


@pytest.fixture(scope="module")
def stocked(daemon):
    for name in "nightly", ODD_NAME:
        daemon.ctl("ingest", "-", "--name", name, input=gpu_log(10))
    return daemon


def test_both_programs_have_the_version_of_the_package():
    version = re.match(r"gtrace \((.*?)\)", (ROOT / "debian/changelog").read_text())[1]
    for program in "gtraced", "gtracectl":
        assert output(program, "--version") == f"{program} {version}\n"


def test_the_overview_lists_every_command_in_80_columns(helps):
    overview = output("gtracectl", "--help")
    assert {"ingest", "frames", "help"} < set(helps) <= set(re.findall(r"\n  (\w+)", overview))
    assert max(map(len, overview.splitlines())) <= 80


def test_every_command_has_examples_that_use_real_options(helps):
    for command, text in helps.items():
        examples = text.partition("\nExamples:\n")[2].replace("\\\n", " ")
        assert re.search(rf"gtracectl .*\b{command}\b", examples), command
        for used, rest in re.findall(r"gtracectl (\w+)(.*)", examples):
            words = shlex.split(rest, comments=True)
            ends = [i for i, word in enumerate(words) if word in ("--", "|", "||", "&&", ";")]
            given = {word.partition("=")[0] for word in words[:min(ends, default=None)]}
            assert {word for word in given if word.startswith("--")} <= options_in(helps[used])


def test_completion_and_the_man_page_know_every_option(helps):
    sections = {part.split()[0]: part for part in manual("gtracectl.1").split("\n.SS ")[1:]}
    common = set(suggestions("-"))
    for command, text in helps.items():
        assert set(suggestions(command, "-")) == options_in(text)
        assert all(option in sections[command] for option in options_in(text) - common)


def test_the_daemons_help_and_man_page_know_every_option():
    source = (ROOT / "daemon/options.c").read_text()
    parsed = {f"--{name}" for name in re.findall(r'"([\w-]+)", \w+_argument', source)}
    assert parsed == options_in(output("gtraced", "--help"))
    assert parsed == set(re.findall(r"\.TP\n.*(--[\w-]+)", manual("gtraced.8")))


@pytest.mark.parametrize("words, expected", [
    ("--format ", "table csv json jsonl"),
    ("cpu --by ", "process thread cpu cluster process,cluster"),
    ("--format=csv sched --by ", "thread process"),
    ("log --severity ", "verbose debug info warning error"),
    ("frames --source ", "timeline buffer"),
    ("attach --preset gpu,", "gpu,sched gpu,gpu gpu,memory gpu,frames"),
    ("mark ", "begin end"),
    ("attach --name cpu ", "adb: unix: tcp:"),
    ("cpu --since ", ""), ("cpu --cpu ", ""), ("sched --at ", ""), ("sql ", ""),
])
def test_choices(words, expected):
    assert suggestions(*words.split(" ")) == expected.split()


def test_names_come_from_the_daemon_on_the_line(stocked):
    for words in ["rm"], ["rm", "nightly"], ["detach"], ["compare"], ["cpu", "--session"]:
        assert suggestions("--socket", stocked.socket, *words, "") == ["nightly", ODD_NAME]
    assert "gpu_slice" in suggestions(f"--socket={stocked.socket}", "tail", "")
    assert suggestions("--socket", stocked.folder / "absent", "rm", "") == []


SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"],
             ". /usr/share/bash-completion/bash_completion; . {reference}/completion.bash"),
    "zsh": (["zsh", "-f"],
            "cp {reference}/completion.zsh _gtrace; fpath=($PWD $fpath); "
            "autoload compinit; compinit -D -u"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(stocked, tmp_path, shell):
    command, load = SHELLS[shell]
    (tmp_path / "game.pftrace").touch()
    with Terminal(command, columns=500, HOME=str(tmp_path), GTRACE_SOCKET=str(stocked.socket),
                  PATH=f"{BUILD}:{os.environ['PATH']}", EDITOR="", VISUAL="") as terminal:
        terminal.type(f"cd; {load.format(reference=ROOT / 'ctl/reference')}\n")
        for typed, completed in [
            ("gtracectl fram\t--wor\t", ["frames", "--worst"]),
            ("gtracectl gpu --by q\t--format=cs\t", ["gpu", "--by", "queue", "--format=csv"]),
            ("gtracectl rm nig\tod\t", ["rm", "nightly", ODD_NAME]),
            ("gtracectl ingest ga\t", ["ingest", "game.pftrace"]),
            ("gtracectl attach ad\tSERIAL", ["attach", "adb:SERIAL"]),
            ("gtraced --max-si\t", ["--max-size"]),
        ]:
            terminal.type("echo $((6 * 7))ready\n")
            terminal.expect("42ready")
            terminal.wait_for_editor()
            # Ctrl-A goes to the start of the line, to print its words instead of running it.
            terminal.type(f"{typed}\x01printf '%s|' $((6 * 7))start \x05 end\n")
            terminal.expect("42start|")
            assert terminal.expect("|end|").split("|")[1:] == completed
