"""--metrics, as Prometheus's own tool sees it."""

import re
import subprocess
from pathlib import Path

from clickhouse import free_port
from devices import simulated
from harness import simulate, wait_until
from live import LiveSession
from rigs import wait_until_sent
from scrape import page, scrape

MANUAL = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text()


def promtool(*arguments, text):
    done = subprocess.run(["promtool", "check", *arguments], input=text, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_page_is_valid_and_has_what_the_manual_lists(rig, database):
    port = free_port()
    daemon = rig("--metrics", str(port), "--clickhouse", database.url, "--max-size", "1G")
    promtool("metrics", text=page(port))
    daemon.new_name = lambda: b'a"b\\c \xc3\xa9 \xff\xed\xa0\x80'.decode(errors="surrogateescape")
    with simulated("--traced", "tcp:0") as address, LiveSession(daemon) as session:
        daemon.ctl("attach", address, "--preset", "frames")
        session.write(simulate("--duration", "50ms"))
        wait_until(lambda: scrape(port)["gtrace_sources"] == 2)
        wait_until(lambda: b"gtrace_source_lag_seconds{" in page(port))
        text = page(port)
        daemon.ctl("detach")
        daemon.ctl("rm", session.name)
        session.status = 1
    promtool("metrics", text=text)
    assert r'session="a\"b\\c é \\xff\\xed\\xa0\\x80"' in text.decode()
    served = set(re.findall(r"^# TYPE (\w+)", text.decode(), re.MULTILINE))
    assert served == set(re.findall(r"`((?:gtrace|process)_\w+)", MANUAL))

    rows = wait_until_sent(daemon)["rows"]
    assert scrape(port)["gtrace_clickhouse_rows_total"] >= rows > 0


def test_the_manuals_alerts(tmp_path):
    (tmp_path / "rules.yml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
    promtool("rules", tmp_path / "rules.yml", text=b"")
