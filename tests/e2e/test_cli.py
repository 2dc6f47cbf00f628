"""gtracectl: its formats, exit statuses and query files, and what it does on a terminal."""

import csv
import io
import json
import os
import re
import signal
import subprocess

import pytest

from gpu_packets import gpu_log, stage
from harness import BUILD, TIMEOUT, wait_until
from rpc import ENDLESS_ROWS, ENDLESS_SILENCE
from terminal import Terminal
from usage import cpu_ticks, is_idle

AWKWARD = ['a,"b"', "two\r\nlines", "\x1b[2J\u202e", "=1+1", "-5", "日本語", "nul\0", ""]
NAMES = "SELECT name FROM gpu_slice WHERE ts < 100 ORDER BY ts"
NUMBERS = "SELECT 9223372036854775807 AS i, 0.1 AS f, 5.0 AS w, -1e999 AS inf, x'00ff' AS b," \
          " NULL AS n"
PROMPT = "gtrace> "


@pytest.fixture(scope="module")
def session(daemon):
    return daemon.ingest(
        *[stage(ts, name=name) for ts, name in enumerate(AWKWARD)], stage(100, name=b"bad\xff")
    )


def printed(session, query, form):
    return session.sql(query, "--format", form).stdout


def test_json_keeps_any_text(session):
    expected = [{"name": name} for name in AWKWARD]
    assert json.loads(printed(session, NAMES, "json")) == expected
    assert [json.loads(line) for line in printed(session, NAMES, "jsonl").splitlines()] == expected


def test_csv_quotes_text_and_defuses_formulas(session):
    rows = csv.reader(io.StringIO(printed(session, NAMES, "csv").replace("\0", "0"), newline=""))
    assert [name for (name,) in rows] == [
        "name", 'a,"b"', "two\r\nlines", "\x1b[2J\u202e", "'=1+1", "-5", "日本語", "nul0", ""
    ]


def test_a_table_escapes_control_characters_and_aligns_wide_ones(session):
    query = "SELECT name, '|' AS bar FROM gpu_slice ORDER BY ts"
    lines = [line for line in printed(session, query, "table").splitlines() if line.endswith("|")]
    assert [line[:-1].rstrip() for line in lines] == [
        'a,"b"', r"two\r\nlines", r"\x1b[2J\u202e", "=1+1", "-5", "日本語", r"nul\x00", "",
        r"bad\xff",
    ]
    assert len({len(line.replace("日本語", "123456")) for line in lines}) == 1


def test_invalid_utf8_is_replaced_in_json_and_kept_in_csv(daemon, session):
    query = "SELECT name FROM gpu_slice WHERE ts = 100"
    assert session.value(query) == "bad\ufffd"
    command = daemon.command("sql", "--session", session.name, "--format", "csv", query)
    assert subprocess.check_output(command, timeout=TIMEOUT) == b"name\nbad\xff\n"


def test_numbers_are_exact(session):
    assert printed(session, NUMBERS, "csv") == \
        "i,f,w,inf,b,n\n9223372036854775807,0.1,5.0,-Inf,00ff,\n"
    assert printed(session, NUMBERS, "jsonl") == \
        '{"i":9223372036854775807,"f":0.1,"w":5.0,"inf":-1e999,"b":"00ff","n":null}\n'
    assert printed(session, NUMBERS, "table").splitlines()[-1].split() == [
        "9223372036854775807", "0.1", "5.0", "-Inf", "00ff", "NULL"
    ]


@pytest.mark.parametrize("form, output", [("csv", "a\n"), ("json", "[]\n"), ("jsonl", "")])
def test_an_empty_answer_is_well_formed(session, form, output):
    assert printed(session, "SELECT 1 AS a WHERE 0", form) == output


def test_repeated_column_names_lose_no_value(session):
    assert printed(session, "SELECT 1 AS a, 2 AS a", "jsonl") == '{"a":1,"a:1":2}\n'


def test_only_a_table_has_human_units(daemon):
    trace = gpu_log(0) + gpu_log(16_700_000)
    assert "16.7 ms" in daemon.ctl("ingest", "-", input=trace).stdout
    assert ",16700000," in daemon.ctl("ingest", "-", "--format", "csv", input=trace).stdout


def test_notes_go_to_standard_error(daemon):
    lossy = daemon.ingest(stage(10, -1), stage(5, 20))
    done = lossy.sql("SELECT ts FROM gpu_slice", "--format=csv")
    assert done.stdout == "ts\n5\n" and "loss" in done.stderr


@pytest.mark.parametrize("arguments", [
    [], ["frobnicate"], ["sessions", "extra"], ["sessions", "--format", "xml"], ["sql", "--nope"],
    ["sql", " "], ["sql", "SELECT 1", "-f", "x"], ["ingest"], ["ingest", "-", "--label", "novalue"],
    ["rm"], ["status", "--name", "x"],
])
def test_wrong_usage_exits_with_2(daemon, arguments):
    done = daemon.ctl(*arguments, status=2)
    assert done.stdout == "" and done.stderr


@pytest.mark.parametrize("arguments, culprit", [
    (["ingest", "/no/such/trace"], "/no/such/trace"), (["ingest", "/"], "directory"),
    (["sql", "-f", "/no/such/query"], "/no/such/query"), (["sql", "SELECT * FROM gone"], "gone"),
    (["sql", "--session", "gone", "SELECT 1"], "gone"),
])
def test_a_failure_exits_with_1_and_names_its_cause(daemon, session, arguments, culprit):
    done = daemon.ctl(*arguments, status=1)
    assert done.stdout == "" and culprit in done.stderr


def test_the_socket_comes_from_the_environment(daemon):
    def status(socket):
        return subprocess.run([BUILD / "gtracectl", "status"], capture_output=True, text=True,
                              env={**os.environ, "GTRACE_SOCKET": str(socket)}, timeout=TIMEOUT)

    assert status(daemon.socket).returncode == 0
    failed = status(daemon.folder / "nobody.sock")
    assert failed.returncode == 1 and "nobody.sock" in failed.stderr


def test_help_is_data(daemon):
    done = daemon.ctl("ingest", "--help")
    assert "--label" in done.stdout and done.stderr == ""


@pytest.mark.parametrize("text", [
    "SELECT 'a\nb' AS x", "\ufeff-- Windows\r\nSELECT 'a\r\nb' AS x;\r\n",
    "\n/* licence */\n\nSELECT 'a\nb' AS x;\n\n-- the end", "SELECT 'a\nb' AS x; /* unfinished",
])
def test_a_query_file_means_the_same_however_it_was_saved(daemon, session, tmp_path, text):
    path = tmp_path / "query.sql"
    path.write_bytes(text.encode())
    assert daemon.records("sql", "-f", path) == [{"x": "a\nb"}]
    assert daemon.records("sql", input=text.encode()) == [{"x": "a\nb"}]


def test_a_utf16_query_is_explained(daemon, session):
    assert "UTF-16" in daemon.ctl("sql", input="SELECT 1".encode("utf-16"), status=1).stderr


def test_an_argument_may_open_with_a_comment(daemon, session):
    assert daemon.records("sql", "-- slow frames\nSELECT 1 AS a") == [{"a": 1}]


def test_a_reader_that_stops_early_is_no_failure(daemon, session):
    command = daemon.command("sql", "--format", "csv", ENDLESS_ROWS)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(TIMEOUT), process.stderr.read()) == (0, b"")


def test_output_that_cannot_be_written_is_a_failure(daemon):
    with open("/dev/full", "w") as full:
        done = subprocess.run(daemon.command("status"), stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space" in done.stderr


def test_ingest_leaves_a_shared_pipe_blocking(daemon):
    reading, writing = os.pipe()
    os.write(writing, gpu_log(10))
    os.close(writing)
    with open(reading) as pipe:
        subprocess.run(daemon.command("ingest", "-"), stdin=pipe, capture_output=True, check=True)
        assert os.get_blocking(reading)


def wait_until_busy(daemon):
    before = cpu_ticks(daemon)
    wait_until(lambda: cpu_ticks(daemon) > before + 3)


def test_ctrl_c_cancels_a_query(daemon, session):
    command = daemon.command("sql", ENDLESS_SILENCE)
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until_busy(daemon)
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 1
        assert b"ancelled" in process.stderr.read()
    assert wait_until(lambda: is_idle(daemon))


def test_progress_is_drawn_on_a_terminal_and_then_erased(daemon):
    command = daemon.command("ingest", "-", "--name", "drawn")
    with Terminal(command, stdin=subprocess.PIPE) as terminal:
        terminal.process.stdin.write(gpu_log(10, "x" * 2030))
        terminal.process.stdin.flush()
        terminal.expect("2.00 KiB")
        terminal.process.stdin.close()
        assert re.search(r"/s\x1b\[K\r\x1b\[Kname.*drawn", terminal.finish(), re.DOTALL)


def test_there_is_no_progress_off_a_terminal(daemon):
    assert daemon.ingest(gpu_log(10)).notes == ""


def test_a_terminal_is_no_trace(daemon):
    with Terminal(daemon.command("ingest", "-")) as terminal:
        assert "terminal" in terminal.finish(status=2)


def test_text_from_a_trace_cannot_drive_the_terminal(daemon, session):
    command = daemon.command("sql", "--session", session.name, "--format", "csv", NAMES)
    with Terminal(command) as terminal:
        output = terminal.finish()
    assert r"\x1b[2J\u202e" in output and "\x1b" not in output


def test_a_table_is_cut_to_fit_a_terminal(daemon, session):
    query = "SELECT ts, printf('%.200c', 'x') AS long FROM gpu_slice"
    with Terminal(daemon.command("sql", "--session", session.name, query), 40) as terminal:
        lines = terminal.finish().splitlines()
    assert max(map(len, lines)) <= 40 and lines[-1].endswith("x…")


class Shell(Terminal):
    def __init__(self, session, home):
        command = session.daemon.command("sql", "--session", session.name, "--format", "jsonl")
        # libedit never frees the names of the functions that are added to it.
        super().__init__(
            command, HOME=str(home), XDG_STATE_HOME=str(home), ASAN_OPTIONS="detect_leaks=0"
        )
        self.expect(PROMPT)

    def type(self, keys):
        self.wait_for_editor()
        super().type(keys)

    def enter(self, keys, prompt=PROMPT):
        """Returns what the line prints."""
        self.type(keys + "\n")
        self.expect("\n")
        return self.expect(prompt)


@pytest.fixture
def shell(session, tmp_path):
    with Shell(session, tmp_path) as opened:
        yield opened


def test_the_shell_keeps_its_tables_across_lines_and_errors(shell):
    assert shell.enter("CREATE PERFETTO TABLE t AS SELECT ';", prompt="   ...> ") == ""
    assert shell.enter("' AS a;") == ""
    assert "gone" in shell.enter("SELECT * FROM gone;")
    assert shell.enter("SELECT * FROM t;") == '{"a":";\\n"}\n'
    shell.type("\x04")
    shell.finish(status=0)


def test_the_shell_completes_keywords_tables_and_columns(shell):
    assert shell.enter("sele\t max(submission_i\t) AS m FROM gpu_sl\t;") == '{"m":0}\n'


def test_the_shell_has_dot_commands(daemon, shell):
    shell.enter("CREATE PERFETTO VIEW mine AS SELECT 1 AS one;")
    assert {"sched", "gpu_slice", "loss", "mine"} <= set(shell.enter(".tables").split())
    assert shell.enter(".schema trace_bounds") == "start_ts\nend_ts\n"
    shell.enter(".format csv")
    shell.enter(f".session {daemon.ingest(gpu_log(77)).name}")
    assert "gone" in shell.enter(".session gone")
    assert shell.enter("SELECT ts FROM gpu_slice;") == "ts\n77\n"


def test_the_shell_remembers_its_history(session, tmp_path):
    with Shell(session, tmp_path) as first:
        first.enter("SELECT 6 * 7 AS a;")
        first.type("\x04")
        first.finish()
    with Shell(session, tmp_path) as second:
        assert second.enter("\x1b[A") == '{"a":42}\n'


def test_ctrl_c_returns_the_shell_to_its_prompt(daemon, shell):
    shell.type(f"{ENDLESS_SILENCE};\n")
    wait_until_busy(daemon)
    Terminal.type(shell, "\x03")
    shell.expect("ancelled")
    shell.expect(PROMPT)
    assert shell.enter("SELECT 1 AS a;") == '{"a":1}\n'
