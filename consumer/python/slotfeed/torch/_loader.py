"""The loader of torch tensors."""

import sys

import torch
from torch.utils.data import get_worker_info

from slotfeed import _native, _request
from slotfeed._loader import B, BaseLoader
from slotfeed._passes import Pass
from slotfeed.torch import _ranks
from slotfeed.torch._batch import Batch


def _is_capturing() -> bool:
    return bool(_ranks.has_used_cuda() and torch.cuda.is_current_stream_capturing())


_native.set_capture_check(_is_capturing)


def _introduce_to_torchrec() -> None:
    """Its pipelines check the class of a batch. Importing it here would take seconds."""
    if streamable := sys.modules.get("torchrec.streamable"):
        streamable.Pipelineable.register(Batch)


class TorchLoader(BaseLoader[B]):
    """Takes its device and its rank from PyTorch."""

    batch_sampler = None  # Lightning reads it from any validation loader that has a sampler

    @property
    def sampler(self) -> "TorchLoader[B]":
        """For loops that call loader.sampler.set_epoch()."""
        return self

    def _surrounding_share(self) -> tuple[int, int] | None:
        return _ranks.group_share() or _ranks.environment_share()

    def _device(self) -> tuple[int, int]:
        kind = self._request.device
        if kind == _request.CPU or (kind == _request.AUTO and not torch.cuda.is_available()):
            return _request.CPU, 0
        return kind, _ranks.current_gpu() if self._gpu is None else self._gpu

    def _begin(self, options: _request.Options) -> Pass:
        _introduce_to_torchrec()
        is_in_step = options.world > 1 and (options.rank, options.world) == _ranks.group_share()
        # A DataLoader's worker inherits the process group, but cannot use it.
        if not is_in_step or get_worker_info():
            return super()._begin(options)
        try:
            begun = super()._begin(options)
        except Exception as failure:
            _ranks.report_failure(failure)
            raise
        try:
            _ranks.agree_on(begun.position())
        except BaseException:
            begun.stop()
            raise
        return begun


class Loader(TorchLoader[Batch]):
    """Each pass yields this rank's share of one epoch, as torch tensors."""

    _batch = Batch
