"""What `slotfeed status`, `slotfeed top` and the metrics say."""

import contextlib
import fcntl
import gzip
import os
import pty
import re
import signal
import socket
import struct
import subprocess
import termios
import time
import unicodedata
import urllib.error
import urllib.request
from itertools import islice
from pathlib import Path

import pytest

import slotfeed
from support import ROWS, settings_for, wait_until, write_config, write_data
from watching import COMMAND, LIBRARIES, run, serving

HOSTILE = 'a"b\\c{}%s\x9b\u202e' + os.fsdecode(b"\xff")
HOSTILE_SHOWN = 'a"b\\c{}%s\\xc2\\x9b\\xe2\\x80\\xae\\xff'


def test_counts_follow_what_the_trainer_takes(data, device):
    with serving(settings_for(data), sections={"pipeline.idle": {"extends": "main"}}) as service:
        assert [(p["name"], p["trainers"], p["limit"]) for p in service.status()["pipelines"]] == [
            ("main", [], None),
            ("idle", [], None),
        ]
        with slotfeed.Loader(service.socket, "main", device=device, rank=1, world=2) as loader:
            batches = iter(loader)
            list(islice(batches, 2))
            trainer = service.trainer(lambda own: own["ready_batches"] > 0)
            expected = {
                "pid": os.getpid(),
                "uid": os.getuid(),
                "rank": 1,
                "world": 2,
                "state": "running",
                "epoch": 0,
                "batch": 2,
                "rows": 128,
                "progress": 2 / 8,
            }
            assert {key: trainer[key] for key in expected} == expected
            assert trainer["ready_batches"] <= trainer["ring_batches"]
            assert trainer["rows_per_second"] * trainer["span_seconds"] == pytest.approx(128, 0.01)
            assert trainer["seconds_left"] == pytest.approx(3 * trainer["span_seconds"], 0.01)
            own = service.status()["devices"][trainer["device"]]
            assert 0 < trainer["memory_bytes"] < own["buffer_bytes"] + own["block_bytes"] <= 2 << 30
            assert re.search(rf"^ *{os.getpid()} +1/2 +0 +25% ", service.ask(), re.MULTILINE)
            list(batches)
        wait_until(lambda: not service.pipeline()["trainers"])
        assert (service.pipeline()["rows"], service.pipeline()["batches"]) == (ROWS // 2, 8)


def test_pool_hits_and_skipped_records(tmp_path, device):
    path = write_data(tmp_path / "a.tsv", range(ROWS))
    path.write_text(path.read_text() + "bad\nworse\n")
    with serving({**settings_for(path), "on_bad_record": "skip"}) as service:
        assert run("bench", service.socket, "--epochs", 3, "--device", device).returncode == 0
        wait_until(lambda: not service.pipeline()["trainers"])
        totals = service.pipeline()
    chunks = -(-path.stat().st_size // 2048)
    assert (totals["pool_misses"], totals["pool_hits"]) == (chunks, 2 * chunks)
    assert (totals["rows"], totals["skipped_records"]) == (3 * ROWS, 6)


@pytest.mark.parametrize("form", ["text", "shuffled", "archive", "parquet"])
def test_progress_needs_no_index(tmp_path, form):
    rows = range(10**6, 10**6 + 100_000)
    main = {"files": tmp_path / "a", "slots": "x:int", "batch_size": 1000, "chunk_size": "1KiB"}
    text = "".join(f"{row}\n" for row in rows).encode()
    main["files"].write_bytes(gzip.compress(text, 1) if form == "archive" else text)
    if form == "parquet":
        table = pytest.importorskip("pyarrow").table({"x": rows})
        pytest.importorskip("pyarrow.parquet").write_table(table, main["files"])
        main["format"] = "parquet"
    with serving({**main, "shuffle": form == "shuffled"}) as service:
        batches = iter(slotfeed.Loader(service.socket, device="cpu"))
        list(islice(batches, 40))
        assert service.trainer()["progress"] == pytest.approx(0.4, abs=0.02)


def test_a_trainer_shows_while_its_data_is_prepared(data):
    with serving({**settings_for(data), "pipe_command": "sleep 60", "shuffle": "yes"}) as service:
        service.start_greedy_trainer("cpu")
        trainer = service.trainer()
        assert (trainer["state"], trainer["limit"], trainer["epoch"]) == ("preparing", None, None)
        assert "(preparing)" in service.ask()
        service.process.terminate()
        service.process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def scrape(port, path="/metrics"):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
        return answer.read().decode()


def samples_in(text):
    parser = pytest.importorskip("prometheus_client.parser")
    families = list(parser.text_string_to_metric_families(text))
    assert all(own.documentation and own.type in {"counter", "gauge"} for own in families)
    return [sample for family in families for sample in family.samples]


def listening_addresses(process):
    """Of its TCP sockets, as the kernel spells them."""
    own = {str(fd.readlink()) for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return [row[1] for row in rows if f"socket:[{row[9]}]" in own]


def test_metrics_are_off_unless_configured(data):
    with serving(settings_for(data)) as service:
        assert listening_addresses(service.process) == []
        assert "slotfeed_rows_total" in {s.name for s in samples_in(service.ask("--prometheus"))}


def test_metrics(data):
    port = free_port()
    with serving(settings_for(data), metrics=port) as service:
        assert listening_addresses(service.process) == [f"0100007F:{port:04X}"]
        batches = iter(slotfeed.Loader(service.socket, device="cpu"))
        list(islice(batches, 3))
        samples = {sample.name: sample for sample in samples_in(scrape(port))}
        assert samples["slotfeed_rows_total"][1:3] == ({"pipeline": "main"}, 192)
        assert samples["slotfeed_trainer_rows_total"][1:3] == (
            {"pipeline": "main", "trainer": "1", "rank": "0"},
            192,
        )
        assert samples["slotfeed_trainer_state"].labels["state"] == "running"
        assert samples["slotfeed_trainers"].value == 1
        with pytest.raises(urllib.error.HTTPError, match="404"):
            scrape(port, "/")

        other = service.config.with_name("other.ini")
        other.write_text(service.config.read_text().replace("s.sock", "other.sock"))
        assert f"cannot serve metrics on 127.0.0.1:{port}".encode() in run("serve", other).stderr
        assert not service.socket.with_name("other.sock").exists()
        del batches
        service.process.terminate()
        assert service.process.wait() == 0


@pytest.mark.parametrize("address", ["yes", "0", "70000", "name:80", "::1:80", "[::1]", "1.2.3.4"])
def test_a_bad_address_is_explained(tmp_path, address):
    (tmp_path / "a.ini").write_text(
        f"[service]\nmetrics = {address}\n[pipeline.a]\nfiles = a\nslots = x:int"
    )
    assert re.search(rb"a\.ini:2: .*is not a port", run("check", tmp_path / "a.ini").stderr)


def test_those_who_do_not_read_hold_up_nobody(data):
    port = free_port()
    with serving(settings_for(data), metrics=port) as service, contextlib.ExitStack() as held:
        descriptors = Path(f"/proc/{service.process.pid}/fd")
        before = len(list(descriptors.iterdir()))
        for _ in range(100):
            held.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET /met")
        unread, sink = os.pipe()
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 4096)
        service.children.append(
            subprocess.Popen([COMMAND, "top", service.socket, "--interval-ms", "10"], stdout=sink)
        )
        held.callback(os.close, unread)
        os.close(sink)
        assert sum(batch.rows for batch in slotfeed.Loader(service.socket, device="cpu")) == ROWS
        assert service.pipeline()["rows"] == ROWS
        assert len(list(descriptors.iterdir())) < before + 80
        held.close()
        assert "slotfeed_rows_total" in scrape(port)


def wakeups(process):
    texts = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status")]
    return sum(int(n) for text in texts for n in re.findall(r"ctxt_switches:\s+(\d+)", text))


def test_an_idle_service_never_wakes(data):
    port = free_port()
    with serving(settings_for(data), metrics=port, device="cpu") as service:
        batches = iter(slotfeed.Loader(service.socket, device="cpu"))
        next(batches)
        scrape(port)
        service.status()
        time.sleep(0.3)
        before = wakeups(service.process)
        time.sleep(1.2)
        assert wakeups(service.process) == before


def check_is_text(output):
    assert {unicodedata.category(own) for own in output.replace("\n", "")}.isdisjoint({"Cc", "Cf"})


def test_names_stay_text(tmp_path):
    forged = "\nslotfeed: forged\x1b[2J\r"
    (tmp_path / f"{HOSTILE}{forged}.tsv").write_text("1\n" * 50000 + "\x1b]0;title\x07\n")
    main = {"files": tmp_path, "slots": f"{HOSTILE[3:]}:int", "batch_size": 50000}
    name = Path("/proc/self/comm")
    usual_name = name.read_text().rstrip("\n")
    port = free_port()
    with serving(sections={f"pipeline.{HOSTILE}": main}, metrics=port) as service:
        assert b"no pipeline is called" in run("dump", service.socket, HOSTILE + forged).stderr
        name.write_bytes(b'\x1b[1m"\n\xff')
        try:
            batches = iter(slotfeed.Loader(service.socket, device="cpu"))
            next(batches)
        finally:
            name.write_text(usual_name)
        trainer = service.trainer(lambda own: own["state"] == "failed")
        assert trainer["program"] == '\\x1b[1m"\\x0a\\xff'
        assert f"{HOSTILE_SHOWN}\\x0aslotfeed: forged\\x1b[2J\\x0d.tsv:50001" in trainer["failure"]
        assert (service.pipeline()["name"], service.pipeline()["failures"]) == (HOSTILE_SHOWN, 1)
        with pytest.raises(slotfeed.DataError) as raised:
            next(batches)
        metrics = scrape(port)
        assert {s.labels.get("pipeline") for s in samples_in(metrics)} == {None, HOSTILE_SHOWN}

        commands = [
            ("top", service.socket, "--count", 1),
            ("check", service.config),
            ("dump", service.socket),
            ("bench", service.socket),
        ]
        outputs = [service.ask(), service.ask("--json"), metrics, service.log.read_text()]
        outputs.append(str(raised.value))
        outputs += [(own.stdout + own.stderr).decode() for own in (run(*c) for c in commands)]
    for output in outputs:
        check_is_text(output)
        assert "\nslotfeed: forged" not in output


def test_init_takes_no_settings_from_a_name(tmp_path):
    path = tmp_path / "a.tsv\npipe_command = touch ran\n;"
    path.write_text("1\t2\n")
    answer = run("init", path, env={"TMPDIR": tmp_path})
    assert (answer.returncode, answer.stdout) == (1, b"")
    assert b"line break" in answer.stderr

    path.rename(tmp_path / "a\x1bc.tsv")
    screen, terminal = pty.openpty()
    subprocess.run([COMMAND, "init", tmp_path / "a\x1bc.tsv"], stdout=terminal, check=True)
    assert b"a\\x1bc.tsv" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
def test_a_caller_sees_only_its_pipelines(data, tmp_path):
    shared = {"pipeline.shared": {"extends": "main", "groups": 4242}}
    with serving(settings_for(data), sections=shared) as service, COMMAND.open("rb") as program:
        service.socket.parent.chmod(0o755)
        service.start_greedy_trainer("cpu")
        service.trainer()

        def ask_as(group):
            words = [f"/proc/self/fd/{program.fileno()}", "status", service.socket]
            return subprocess.run(
                words,
                user=4242,
                group=group,
                extra_groups=[],
                pass_fds=[program.fileno()],
                capture_output=True,
                text=True,
                check=False,
            )

        assert re.findall(r"^pipeline (\w+)", ask_as(4242).stdout, re.MULTILINE) == ["shared"]
        assert "PID" not in ask_as(4242).stdout
        assert "may read no pipeline" in ask_as(4243).stderr


def test_top_fits_its_terminal_and_leaves_it_as_it_was(data):
    many = {f"pipeline.p{i}": {"extends": "main"} for i in range(9)}
    keyboard, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 10, 80, 0, 0))
    mode = termios.tcgetattr(terminal)
    with serving(settings_for(data), sections=many) as service:
        words = [COMMAND, "top", service.socket, "--interval-ms", "20"]
        top = subprocess.Popen(words, stdin=terminal, stdout=terminal)
        service.children.append(top)
        screen = b""
        while screen.count(b"\x1b[H") < 3:
            screen += os.read(keyboard, 4096)
        page = screen.split(b"\x1b[H")[1]
        assert page.count(b"\n") == 9
        assert b"pipeline main (slots)" in page
        assert b"more lines" in page

        service.process.kill()
        while b"no service is listening" not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, b"q")
        assert top.wait(30) == 0
    assert termios.tcgetattr(terminal) == mode
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("command", ["status", "top"])
def test_what_is_no_service_is_explained(tmp_path, data, command):
    for path, reason in (tmp_path / "none", b"No such file"), (data, b"is not a socket"):
        answer = run(command, path)
        assert (answer.returncode, answer.stdout) == (1, b"")
        assert reason in answer.stderr


def test_each_stage_is_an_nvtx_range(tmp_path, data, device):
    profiler = LIBRARIES / "libnvtx_log.so"
    if not profiler.exists():
        pytest.skip("a CPU-only build has no NVTX ranges")
    (tmp_path / "a.gz").write_bytes(gzip.compress(data.read_bytes()))
    config = write_config(tmp_path / "a.ini", tmp_path / "a.gz")
    environment = {**os.environ, "NVTX_INJECTION64_PATH": profiler}
    log = run("bench", config, "--epochs", 20, "--device", device, env=environment).stderr.decode()
    ranges = re.findall(r"range (-?\d+) slotfeed\.(\w+)", log)
    assert {name for _, name in ranges} == {
        "turn",
        "disk",
        "decompression",
        "copy",
        "parse",
        "gather",
    }
    assert {depth for depth, name in ranges if name == "turn"} == {"0"}
    assert {depth for depth, _ in ranges} == {"0", "1", "2"}


def test_a_reload_changes_the_pipelines_and_keeps_their_counts(data):
    with serving(settings_for(data), sections={"pipeline.old": {"extends": "main"}}) as service:
        assert run("bench", service.socket, "main", "--device", "cpu").returncode == 0
        service.config.write_text(
            service.config.read_text().replace("pipeline.old", "pipeline.new")
        )
        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: b"reloaded" in service.log.read_bytes())
        assert [(p["name"], p["rows"]) for p in service.status()["pipelines"]] == [
            ("main", ROWS),
            ("new", 0),
        ]
