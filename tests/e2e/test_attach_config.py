"""The config that a device is sent: from presets, or from the user's file."""

import pytest

from devices import ScriptedTraced, decode
from harness import wait_until
from wire import message

TEXT = """# What we record
buffers: { size_kb: 0x400 fill_policy: DISCARD }
data_sources {
  config {
    name: "linux." 'ftrace'  # the kernel
    ftrace_config <
      ftrace_events: ["sched/sched_switch", "a#b\\x21"];
      compact_sched { enabled: true },
    >
  }
}
"""
FTRACE = message(f1=["sched/sched_switch", "a#b!"], f12=message(f1=1))
BINARY = message(f1=message(f1=1024, f4=2), f2=message(f1=message(f1="linux.ftrace", f100=FTRACE)))


def attach(daemon, *options, offer=(), config=b""):
    """Gives the config that traced got, and the notes."""
    with ScriptedTraced(*offer) as traced:
        notes = daemon.ctl("attach", traced.target, *options, input=config).stderr
        daemon.ctl("detach")
    return traced.configs[0], notes


def sources(config):
    configs = [decode(decode(source)[1][0]) for source in decode(config)[2]]
    return {each[1][0].decode(): each for each in configs}


@pytest.mark.parametrize("config", [
    BINARY,
    TEXT.encode(),
    TEXT.rstrip().encode(),
    TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    TEXT.replace("\n", "\r").encode(),
    TEXT.replace("  ", "\N{NO-BREAK SPACE}\t").encode(),
], ids=["binary", "text", "no last newline", "windows", "old mac", "from a web page"])
def test_every_form_gives_the_same_config(daemon, config):
    assert attach(daemon, "--config", "-", config=config) == (BINARY, "")


def test_a_binary_config_keeps_fields_that_we_do_not_know(daemon):
    config = BINARY + message(f2=message(f1=message(f1="linux.ftrace", f105=b"\x08\1")), f999=5)
    assert attach(daemon, "--config", "-", config=config)[0] == config


def test_file_output_and_duration_are_taken_out(daemon, tmp_path):
    path = tmp_path / "long.cfg"
    path.write_text(TEXT + "write_into_file: true file_write_period_ms: 5 duration_ms: 3600000")
    sent, notes = attach(daemon, "--config", path)
    assert sent == BINARY and "write_into_file" in notes and "after 3600 s" in notes
    assert "duration_ms" not in attach(daemon, "--config", path, "--duration", "1h")[1]


def test_names_the_vendors_variant_of_a_missing_source(daemon):
    config = b'buffers { size_kb: 64 } data_sources { config { name: "gpu.counters" } }'
    offer = [message(f1="gpu.counters.msm")]
    notes = attach(daemon, "--config", "-", config=config, offer=offer)[1]
    assert "does not offer gpu.counters, but it has gpu.counters.msm" in notes


@pytest.mark.parametrize("config, advice", [
    (b"# one\r\n\r\nbufers {}", "line 3 of the config: gtrace knows no field 'bufers'"),
    (b"data_sources { config { heapprofd_config {", "-o -` into `gtracectl ingest -`"),
    (b"buffers {\nfill_policy: ROUND }", "line 2 of the config: fill_policy takes one of"),
    (b"duration_ms: -1", "from 0 to 4294967295"),
    (b"duration_ms: 4294967296", "from 0 to 4294967295"),
    (b"duration_ms: 1,000", "line 1"),
    (b'duration_ms: "1"', 'not "1"'),
    (b"duration_ms 1", "needs a colon"),
    (b"duration_ms: 1 duration_ms: 2", "set twice"),
    (b"unique_session_name: bare", "in quotes"),
    (b'unique_session_name: "open\n"', "no closing quote"),
    (b'unique_session_name: "\\', "escape"),
    ("unique_session_name: \N{LEFT DOUBLE QUOTATION MARK}".encode(), "quotes must be plain"),
    (b"buffers { size_kb: 1", "lacks its }"),
    (b"buffers { size_kb: 1 >", "expected the name of a field"),
    (b"buffers: [{} {}]", "needs a , or a ]"),
    (b"buffers " + b"{" * 100000, "expected the name of a field"),
    (b"", "no data_sources"),
    (TEXT.encode("utf-16"), "UTF-16"),
    (BINARY[:-1], "neither"),
    (b"buffers {}" * 70000, "that traced takes"),
    (b"#" * 5_000_000, "larger than 1 MiB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_config_is_explained(daemon, tmp_path, config, advice):
    (tmp_path / "bad").write_bytes(config)
    command = "attach", f"unix:{daemon.folder}/none", "--config", tmp_path / "bad"
    assert advice in daemon.ctl(*command, status=1).stderr


def test_presets_follow_the_offer(daemon):
    counters = message(
        f1=[message(f1=1), message(f1=2), message(f1=3, f9=1), message(f1=4)],
        f2=message(f2=2, f5=[1, 2, 3]),
        f3=5_000_000,
    )
    names = "linux.ftrace", "gpu.renderstages.intel", "gpu.renderstages.intel", "gpu.logger"
    offer = [message(f1=name) for name in names] + [message(f1="gpu.counters.msm", f5=counters)]
    config, notes = attach(daemon, "--preset", "gpu", offer=offer)
    asked = sources(config)
    assert len(asked) == len(decode(config)[2])
    assert "gpu.renderstages.intel" in asked and "gpu.logger" not in asked
    assert "vulkan.memory_tracker" not in asked
    assert decode(asked["gpu.counters.msm"][108][0]) == {1: [5_000_000], 2: [3, 1, 4]}
    assert b"sched/sched_switch" not in decode(asked["linux.ftrace"][100][0])[1]
    assert "only 3 of its 4 counters" in notes and "gpu.log (" in notes
    assert "renderstages" not in notes


def test_asks_again_for_a_source_that_is_late_after_a_reboot(own_daemon):
    ftrace, counters = message(f1="linux.ftrace"), message(f1=message(f1=7))
    with ScriptedTraced(ftrace, message(f1="gpu.counters.msm", f5=counters)) as traced:
        own_daemon.ctl("attach", traced.target)
        own_daemon.stop()
        traced.offer = [ftrace]
        own_daemon.start()
        wait_until(lambda: len(traced.configs) == 2)
        assert traced.configs[1] == traced.configs[0]
