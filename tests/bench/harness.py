"""What every case needs: data in the page cache, a fresh service, and programs' JSON answers."""

import configparser
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

Answer = dict[str, Any]

GB = 1e9
MIB = 1 << 20
ORDERS = {"in order": False, "shuffled": True}
SKIPPED_STATUS = 77
PROGRAM_TIMEOUT_SECONDS = 90
PYTHON_TIMEOUT_SECONDS = 300
SERVICE_TIMEOUT_SECONDS = 30


class FailedError(Exception):
    """A program failed, so its figure is missing."""


class NotRunError(Exception):
    """This machine lacks something that the measurement needs."""


def run(*command: object, timeout: float | None = PROGRAM_TIMEOUT_SECONDS) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True, timeout=timeout, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FailedError(str(error)) from error
    if result.returncode == SKIPPED_STATUS:
        raise NotRunError(result.stderr.strip())
    if result.returncode != 0:
        raise FailedError(f"status {result.returncode} from {words[0]}: {result.stderr.strip()}")
    return result.stdout


def ask(*command: object, timeout: float = PROGRAM_TIMEOUT_SECONDS) -> Answer:
    answer: Answer = json.loads(run(*command, timeout=timeout).splitlines()[-1])
    return answer


def middle(runs: list[Answer], key: str) -> float:
    return median(float(run[key]) for run in runs)


def read_through(path: Path) -> None:
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        os.fsync(file.fileno())  # or write-back would run during a measurement
        for _ in range(2):  # the second read of a page moves it between the kernel's lists
            file.seek(0)
            while file.readinto(buffer):
                pass


@dataclass(frozen=True)
class Dataset:
    shape: str
    folder: Path

    @property
    def settings(self) -> Path:
        return self.folder / f"{self.shape}.ini"

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.txt"))

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)


@dataclass(frozen=True)
class Service:
    socket: Path
    process: subprocess.Popen[bytes]

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + SERVICE_TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
                if probe.connect_ex(str(self.socket)) == 0:
                    return
            time.sleep(0.005)
        raise FailedError("the service did not start")

    def kernel_counter(self, file: str, name: str) -> int:
        path = Path(f"/proc/{self.process.pid}/{file}")
        words = path.read_text().split() if path.exists() else []
        if f"{name}:" not in words:
            raise NotRunError(f"this kernel does not report {name}")
        return int(words[words.index(f"{name}:") + 1])

    def peak_resident_bytes(self) -> int:
        return self.kernel_counter("status", "VmHWM") * 1024

    def cpu_seconds(self) -> float:
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def bytes_read(self) -> int:
        """Needs io = pread, because the kernel does not count io_uring's reads."""
        return self.kernel_counter("io", "rchar")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(SERVICE_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired as error:
            self.process.kill()
            self.process.wait()
            raise FailedError("the service ignored SIGTERM") from error


@contextmanager
def serving(slotfeed: Path, settings: Path) -> Iterator[Service]:
    """A new process, so that its pool is empty. Its socket and log lie beside its settings."""
    log = settings.with_name("service.log")
    with log.open("wb") as output:
        process = subprocess.Popen([slotfeed, "serve", settings], stdout=output, stderr=output)
    service = Service(settings.with_name("socket"), process)
    try:
        service.wait_until_ready()
        yield service
    except FailedError as error:
        raise FailedError(f"{error}\nthe service's log:\n{log.read_text()}") from error
    finally:
        service.stop()


@dataclass
class Bench:
    build: Path
    data_folder: Path
    scratch: Path
    device: str
    megabytes: int
    repeats: int
    threads: int
    memory_bytes: int
    service_settings: dict[str, str]
    pipeline_settings: dict[str, str]
    cached: set[Dataset] = field(default_factory=set)

    @property
    def slotfeed(self) -> Path:
        return self.build / "bin/slotfeed"

    def gpu_goal(self, goal: float) -> float | None:
        return goal if self.device == "cuda" else None

    def with_service_settings(self, **settings: str) -> "Bench":
        return replace(self, service_settings=self.service_settings | settings)

    def dataset(self, shape: str, share: float = 1, seed: int = 0, files: int = 0) -> Dataset:
        """Generated unless an earlier run left it, and in the page cache on return."""
        megabytes = max(1, round(self.megabytes * share))
        name = f"{shape}-{megabytes}MB" + (f"-seed{seed}" if seed else "")
        data = Dataset(shape, self.data_folder / (name + (f"-{files}files" if files else "")))
        options = ["--megabytes", megabytes, "--seed", seed, *(["--files", files] if files else [])]
        return self.generated(data, *options)

    def generated(self, data: Dataset, *options: object) -> Dataset:
        if not data.settings.exists():
            generator = self.build / "bin/slotfeed-generate"
            run(generator, data.shape, data.folder, *options, timeout=None)
        if data not in self.cached:
            run("sync", "--file-system", data.folder, timeout=None)  # or write-back runs later
            for _ in range(2):  # as in read_through
                self.read_files(data)
            self.cached.add(data)
        return data

    def read_files(self, data: Dataset, way: str = "cached") -> Answer:
        if way == "evict":
            self.cached.discard(data)
        program = self.build / "bench/read_bench"
        return ask(program, way, self.threads, data.folder, timeout=PYTHON_TIMEOUT_SECONDS)

    def apart(self, **pipeline: str) -> "Bench":
        """With more settings, and a scratch folder of its own to keep them in."""
        scratch = Path(tempfile.mkdtemp(dir=self.scratch))
        return replace(self, scratch=scratch, pipeline_settings=self.pipeline_settings | pipeline)

    def read_settings(self, data: Dataset) -> configparser.ConfigParser:
        """The data's own, with this run's service."""
        settings = configparser.ConfigParser(interpolation=None)
        settings.read(data.settings)
        settings["service"] = {
            "socket": str(self.scratch / "socket"),
            "device": self.device,
            "memory": f"{self.memory_bytes >> 20}MiB",
            "threads": str(self.threads),
            "cache": str(self.scratch / "cache"),
            **self.service_settings,
        }
        return settings

    def save_settings(self, data: Dataset, settings: configparser.ConfigParser) -> Path:
        """Beside them, the data's folder is called `data`."""
        link = self.scratch / "data"  # a list of files cannot hold a folder with a space in it
        link.unlink(missing_ok=True)
        link.symlink_to(data.folder)
        path = self.scratch / "bench.ini"
        with path.open("w") as file:
            settings.write(file)
        return path

    def write_settings(self, data: Dataset, shuffle: bool = False) -> Path:
        settings = self.read_settings(data)
        pipeline = settings[f"pipeline.{data.shape}"]
        pipeline["files"] = f"data/{pipeline['files']}"
        pipeline.update(shuffle="yes" if shuffle else "no", **self.pipeline_settings)
        return self.save_settings(data, settings)

    @contextmanager
    def service(
        self, data: Dataset, shuffle: bool = False, keep_index: bool = False
    ) -> Iterator[Service]:
        if not keep_index:
            shutil.rmtree(self.scratch / "cache", ignore_errors=True)
        with serving(self.slotfeed, self.write_settings(data, shuffle)) as service:
            yield service

    def with_fresh_services(
        self, data: Dataset, shuffle: bool, measure: Callable[[Service], Answer]
    ) -> list[Answer]:
        runs = []
        for _ in range(self.repeats):
            with self.service(data, shuffle) as service:
                runs.append(measure(service))
        return runs

    def read_epoch(self, service: Service, *options: object) -> Answer:
        command = [self.slotfeed, "bench", service.socket, "--device", self.device, "--json"]
        before = service.cpu_seconds()
        return ask(*command, *options) | {"cpu_seconds": service.cpu_seconds() - before}

    def ask_trainer(self, program: str, service: Service, **options: object) -> Answer:
        pairs = [word for pair in options.items() for word in pair]
        return ask(self.build / "bench" / program, self.device, service.socket, *pairs)

    def ask_python(self, module: str, *arguments: object) -> Answer:
        """Runs a module of this folder, where it can import the package and the examples."""
        here = Path(__file__).resolve().parent
        folders = [self.build / "python", here.parents[1] / "consumer/examples"]
        path = os.pathsep.join(map(str, filter(None, [*folders, os.environ.get("PYTHONPATH")])))
        variables = [f"PYTHONPATH={path}", f"XDG_CACHE_HOME={self.scratch / 'cache'}"]
        command = ["env", *variables, sys.executable, here / "launch.py", module]
        return ask(*command, *arguments, timeout=PYTHON_TIMEOUT_SECONDS)

    def ask_peer(self, *arguments: object) -> Answer:
        return self.ask_python("peers", *arguments)
