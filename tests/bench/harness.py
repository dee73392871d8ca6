"""What every case needs: data in the page cache, a fresh service, and programs' JSON answers."""

import configparser
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Answer = dict[str, Any]

SKIPPED_STATUS = 77
PROGRAM_TIMEOUT_SECONDS = 90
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


def ask(*command: object) -> Answer:
    answer: Answer = json.loads(run(*command).splitlines()[-1])
    return answer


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

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text().split()
        if "VmHWM:" not in status:
            raise NotRunError("this kernel does not report peak memory")
        return int(status[status.index("VmHWM:") + 1]) * 1024

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(SERVICE_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired as error:
            self.process.kill()
            self.process.wait()
            raise FailedError("the service ignored SIGTERM") from error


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

    def dataset(self, shape: str, share: float = 1) -> Dataset:
        """Generated unless an earlier run left it, and in the page cache on return."""
        megabytes = max(1, round(self.megabytes * share))
        data = Dataset(shape, self.data_folder / f"{shape}-{megabytes}MB")
        if not data.settings.exists():
            self.data_folder.mkdir(parents=True, exist_ok=True)
            generator = self.build / "bin/slotfeed-generate"
            run(generator, shape, data.folder, "--megabytes", megabytes, timeout=None)
        if data not in self.cached:
            with ThreadPoolExecutor(self.threads) as pool:
                list(pool.map(read_through, data.files))
            self.cached.add(data)
        return data

    def write_settings(self, data: Dataset, shuffle: bool = False) -> Path:
        settings = configparser.ConfigParser(interpolation=None)
        settings.read(data.settings)
        settings["service"] = {
            "socket": str(self.scratch / "socket"),
            "device": self.device,
            "memory": f"{self.memory_bytes >> 20}MiB",
            "threads": str(self.threads),
            **self.service_settings,
        }
        pipeline = settings[f"pipeline.{data.shape}"]
        pipeline["files"] = f"data/{pipeline['files']}"
        pipeline.update(shuffle="yes" if shuffle else "no", **self.pipeline_settings)

        link = self.scratch / "data"  # a list of files cannot hold a folder with a space in it
        link.unlink(missing_ok=True)
        link.symlink_to(data.folder)
        path = self.scratch / "bench.ini"
        with path.open("w") as file:
            settings.write(file)
        return path

    @contextmanager
    def service(self, data: Dataset, shuffle: bool = False) -> Iterator[Service]:
        """A new process, so that its pool is empty."""
        command = [f"{self.build}/bin/slotfeed", "serve", str(self.write_settings(data, shuffle))]
        log = self.scratch / "service.log"
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        service = Service(self.scratch / "socket", process)
        try:
            service.wait_until_ready()
            yield service
        except FailedError as error:
            raise FailedError(f"{error}\nthe service's log:\n{log.read_text()}") from error
        finally:
            service.stop()

    def read_epoch(self, service: Service) -> Answer:
        slotfeed = self.build / "bin/slotfeed"
        return ask(slotfeed, "bench", service.socket, "--device", self.device, "--json")

    def ask_trainer(self, program: str, service: Service) -> Answer:
        return ask(self.build / "bench" / program, self.device, service.socket)

    def ask_peer(self, *arguments: object) -> Answer:
        return ask(sys.executable, Path(__file__).with_name("peers.py"), *arguments)
