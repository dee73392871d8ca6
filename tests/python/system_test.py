"""`cmake --install`, the systemd unit and the Debian package."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import slotfeed
from support import ROWS, write_config

CHECKOUT = Path(__file__).parents[2]
BUILD = Path(slotfeed.__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not (BUILD / "cmake_install.cmake").exists(), reason="needs a build folder"
)

COUNT_ROWS = """
#include <stdio.h>

int main(int argc, char **argv)
{
    struct slotfeed_options options = SLOTFEED_OPTIONS_INIT;
    struct slotfeed_reader *reader;
    struct slotfeed_batch *batch;
    struct slotfeed_error err;
    unsigned long rows = 0;
    options.target = argv[argc - 1];
    options.device = SLOTFEED_DEVICE_CPU;
    if (slotfeed_reader_open(&options, &reader, &err) < 0)
        return puts(err.message);
    while (slotfeed_reader_next(reader, -1, &batch, NULL) == 0) {
        rows += slotfeed_batch_info(batch)->rows;
        slotfeed_batch_release(batch, NULL, NULL);
    }
    slotfeed_reader_close(reader);
    printf("%lu", rows);
    return 0;
}
"""


def run(*command, **variables):
    if not shutil.which(command[0]):
        pytest.skip(f"there is no {command[0]}")
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that no file can rely on where it was."""
    folder = tmp_path_factory.mktemp("system")
    run("cmake", "--install", BUILD, "--prefix", "/opt/first", DESTDIR=folder)
    assert [path.name for path in folder.iterdir()] == ["opt"]
    return (folder / "opt/first").rename(folder / "moved")


@pytest.fixture
def program(tmp_path):
    headers = sorted((CHECKOUT / "consumer/include").iterdir())
    path = tmp_path / "count.c"
    path.write_text("".join(f"#include <{header.name}>\n" for header in headers) + COUNT_ROWS)
    return path


def test_a_program_builds_with_pkg_config(prefix, program, data, tmp_path):
    [folder] = prefix.glob("lib*/**/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "slotfeed", PKG_CONFIG_PATH=folder)
    run("cc", "-Wall", "-Werror", program, "-o", tmp_path / "count", *shlex.split(flags))
    config = write_config(tmp_path / "feed.ini", data)
    assert run(tmp_path / "count", config, LD_LIBRARY_PATH=folder.parent) == str(ROWS)
    assert "[libslotfeed.so.0]" in run("readelf", "--dynamic", tmp_path / "count")


def test_a_program_builds_with_cmake(prefix, program, data, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(count C)\n"
        f"find_package(slotfeed {slotfeed.__version__} REQUIRED)\n"
        "add_executable(count count.c)\n"
        "target_link_libraries(count slotfeed::slotfeed)\n"
    )
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "b")
    assert run(tmp_path / "b/count", write_config(tmp_path / "feed.ini", data)) == str(ROWS)


def test_the_command_finds_its_parquet_module(prefix, tmp_path):
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(pyarrow.table({"x": [7]}), tmp_path / "a.pq")
    assert "slots = x:float" in run(prefix / "bin/slotfeed", "init", tmp_path / "a.pq")


def test_the_man_page_has_every_command(prefix):
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/slotfeed.1")
    commands = re.findall(r"^  (\w+) ", run(prefix / "bin/slotfeed", "--help"), re.MULTILINE)
    assert "serve" in commands
    assert all(f"Usage: slotfeed {name} " in page for name in commands)
    assert "troff:" not in page


@pytest.fixture
def unit(prefix, tmp_path):
    text = (prefix / "lib/systemd/system/slotfeed.service").read_text()
    path = tmp_path / "slotfeed.service"
    path.write_text(text.replace("ExecStart=", f"ExecStart={prefix}/bin/"))
    return path


def test_systemd_finds_no_fault_in_the_unit(unit):
    assert run("systemd-analyze", "verify", "--man=no", unit) == ""


def test_the_unit_is_confined_but_hides_no_gpu(unit):
    security = ["systemd-analyze", "security", "--offline=yes", "--threshold=30"]
    is_set = {
        row["json_field"]: row["set"] for row in json.loads(run(*security, "--json=short", unit))
    }
    assert is_set["UserOrDynamicUser"]
    assert is_set["NoNewPrivileges"]
    assert not any(is_set[name] for name in ("PrivateDevices", "ProtectClock", "ProcSubset"))


def test_the_unit_allows_every_system_call_that_serving_makes(prefix, unit, data, tmp_path):
    def calls_of(name):
        if not name.startswith("@"):
            return {name}
        members = run("systemd-analyze", "syscall-filter", name).splitlines()[1:]
        return {
            call
            for word in map(str.strip, members)
            if word[:1] not in "#"
            for call in calls_of(word)
        }

    [allowed] = re.findall(r"^SystemCallFilter=(.*)", unit.read_text(), re.MULTILINE)
    config = write_config(tmp_path / "feed.ini", data)
    run("strace", "-fqqo", tmp_path / "trace", prefix / "bin/slotfeed", "bench", config)
    made = set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "trace").read_text(), re.MULTILINE))
    assert "io_uring_setup" in made
    assert made <= calls_of(allowed)


def test_the_debian_package(tmp_path):
    run("dpkg-shlibdeps", "--version")
    quickly = ["-D", "CPACK_COMPONENTS_ALL=main"]
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, *quickly)
    [package] = tmp_path.glob("slotfeed_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libc6", "libisal2", "libsystemd0"))

    assert run("dpkg-deb", "--field", package, "Maintainer") == "The slotfeed project\n"

    root = tmp_path / "root"
    (root / "etc").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log"]
    dpkg.append("--force-depends,not-root,script-chrootless,bad-path,confold")
    as_root = [] if os.geteuid() == 0 else ["fakeroot"]
    run(*as_root, *dpkg, "--install", package)
    assert (root / "etc/passwd").read_text().startswith("slotfeed:")
    assert "serve" in run(root / "usr/bin/slotfeed", "--help")

    config = root / "etc/slotfeed/slotfeed.ini"
    [readers] = re.findall(r"^groups = (.*)", config.read_text(), re.MULTILINE)
    assert readers != "slotfeed"
    assert re.search(f"^{readers}:", (root / "etc/group").read_text(), re.MULTILINE)
    config.write_text("; the operator's own\n")
    run(*as_root, *dpkg, "--install", package)
    run(*as_root, *dpkg, "--remove", "slotfeed")
    assert config.read_text() == "; the operator's own\n"
    run(*as_root, *dpkg, "--purge", "slotfeed")
    assert not list(root.glob("*/**/slotfeed*"))
