"""GPU memory in use by all processes. The driver cannot name them from inside a container."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harness import NotRunError

SAMPLE_SECONDS = 0.002


class DriverLibrary:
    def __init__(self, name: str) -> None:
        try:
            self.library = ctypes.CDLL(name)
        except OSError as error:
            raise NotRunError(f"there is no {name}") from error

    def call(self, function: str, *arguments: object) -> None:
        if status := self.library[function](*arguments):
            raise NotRunError(f"{function} gave error {status}")


class GpuMemory:
    def __init__(self) -> None:
        self.nvml = DriverLibrary("libnvidia-ml.so.1")
        self.nvml.call("nvmlInit_v2")
        count = ctypes.c_uint()
        self.nvml.call("nvmlDeviceGetCount_v2", ctypes.byref(count))
        self.gpus = [ctypes.c_void_p() for _ in range(count.value)]
        for index, gpu in enumerate(self.gpus):
            self.nvml.call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(gpu))

    def used_bytes(self) -> int:
        used = 0
        total_free_used = (ctypes.c_ulonglong * 3)()
        for gpu in self.gpus:
            self.nvml.call("nvmlDeviceGetMemoryInfo", gpu, total_free_used)
            used += total_free_used[2]
        return used

    def context_bytes(self) -> int:
        """What CUDA takes for a process that has allocated nothing."""
        cuda = DriverLibrary("libcuda.so.1")
        cuda.call("cuInit", 0)
        before = self.used_bytes()
        cuda.call("cuDevicePrimaryCtxRetain", ctypes.byref(ctypes.c_void_p()), 0)
        taken = self.used_bytes() - before
        cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
        return taken

    @contextmanager
    def sampling(self) -> Iterator[list[int]]:
        samples = [self.used_bytes()]
        stop = threading.Event()

        def sample() -> None:
            while not stop.wait(SAMPLE_SECONDS):
                samples.append(self.used_bytes())

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            stop.set()
            thread.join()
