"""A fresh clone, installed both ways into temporary folders. Nothing touches this machine's own."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from programs import BUILD, Programs, run, simulate

ROOT = Path(__file__).parents[2]
MAKE = "make", f"-j{os.cpu_count()}", "CFLAGS=-O0"
QUERY = ("SELECT process.name, sum(dur) FROM sched JOIN thread USING (utid) "
         "JOIN process USING (upid) GROUP BY upid ORDER BY 2 DESC")


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def clone(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("clone")
    run("git", "-c", "safe.directory=*", "clone", "-q", ROOT.as_uri(), folder)
    return folder


@pytest.fixture(scope="module")
def prefix(clone: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("prefix")
    run(*MAKE, "install", f"PREFIX={folder}", cwd=clone)
    return folder


@pytest.fixture(scope="module")
def package(clone: Path) -> Path:
    run("make", "deb", cwd=clone)
    (path,) = clone.glob("build/*.deb")
    return path


@pytest.fixture(scope="module")
def unpacked(package: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("unpacked")
    run("dpkg-deb", "-x", package, folder)
    return folder / "usr"


@pytest.fixture(params=["prefix", "unpacked"])
def installed(request: pytest.FixtureRequest) -> Path:
    return Path(request.getfixturevalue(request.param))


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    return simulate(tmp_path / "game.pftrace")


def main_job(programs: Programs, trace: Path) -> str:
    with tempfile.TemporaryDirectory() as name, programs.serving(Path(name)):
        programs.ctl(Path(name), "ingest", trace)
        assert Path(name, ".local/state/gtrace/store/data.mdb").exists()
        return programs.ctl(Path(name), "sql", QUERY) + programs.ctl(Path(name), "cpu")


def test_it_runs_the_main_job_outside_the_checkout(installed: Path, trace: Path) -> None:
    answer = main_job(Programs(installed / "bin"), trace)
    assert "com.example." in answer and answer == main_job(Programs(BUILD), trace)


@pytest.mark.parametrize("page, phrase", [("gtracectl", "frames --worst"), ("gtraced", "--rig")])
def test_man_finds_its_pages(installed: Path, page: str, phrase: str) -> None:
    text = run("man", "--warnings", page, MANPATH=str(installed / "share/man"), MANWIDTH="100")
    assert text.startswith(page.upper()) and phrase in text and "@VERSION@" not in text


def test_the_package_is_lintian_clean(package: Path) -> None:
    (changes,) = package.parent.glob("deb/*.changes")
    assert run("lintian", "--allow-root", "--fail-on", "error,warning", changes) == ""


def test_the_package_sets_no_limit(unpacked: Path) -> None:
    defaults = unpacked.parent / "etc/default/gtraced"
    assert "--max-size" in defaults.read_text() and "--max-age" in defaults.read_text()
    assert run("sh", "-c", f". {defaults}; printf %s $GTRACED_OPTIONS") == ""


def test_the_daemons_user_may_use_traced(unpacked: Path) -> None:
    root = unpacked.parent
    plan = run("systemd-sysusers", "--dry-run", f"--root={root}", "gtrace.conf")
    assert "user 'gtrace'" in plan and "group 'traced-consumer'" in plan


@pytest.fixture
def runtime_folder() -> Iterator[str]:
    """Short enough for a socket."""
    with tempfile.TemporaryDirectory() as name:
        yield name


@pytest.mark.parametrize("manager, folder", [("--system", "lib/systemd/system"),
                                             ("--user", "share/systemd/user")])
def test_the_units_verify(prefix: Path, runtime_folder: str, manager: str, folder: str) -> None:
    units = sorted((prefix / folder).iterdir())
    assert [unit.name for unit in units] == ["gtraced.service", "gtraced.socket"]
    # Without --recursive-errors, a misspelt key passes.
    assert run("systemd-analyze", manager, "verify", "--recursive-errors=no", *units,
               MANPATH=str(prefix / "share/man"), XDG_RUNTIME_DIR=runtime_folder,
               HOME=runtime_folder) == ""


def test_the_service_is_hardened(prefix: Path) -> None:
    report = run("systemd-analyze", "security", "--offline=true", "--threshold=20",
                 prefix / "lib/systemd/system/gtraced.service")
    assert "Overall exposure level" in report


def test_uninstall_leaves_only_what_the_operator_changed(clone: Path, tmp_path: Path) -> None:
    root = tmp_path / "staging root"
    defaults = root / "etc/default/gtraced"

    def make(target: str) -> set[str]:
        run(*MAKE, target, f"DESTDIR={root}", cwd=clone)
        return files_in(root)

    assert {"usr/local/bin/gtraced", "etc/default/gtraced"} < make("install")
    unit = (root / "usr/local/lib/systemd/system/gtraced.service").read_text()
    assert "\nExecStart=/usr/local/bin/gtraced " in unit
    assert make("uninstall") == set()

    defaults.write_text("GTRACED_OPTIONS=--keep-raw\n")
    make("install")
    assert make("uninstall") == {"etc/default/gtraced"} and "--keep-raw" in defaults.read_text()
