"""What to do instead of giving a DataLoader's keywords."""

from collections.abc import Mapping

from slotfeed._errors import ConfigError

_READS_AHEAD = "leave it out, since the producer reads ahead by itself"
_NO_WORKERS = "leave it out, since there are no workers and one producer serves all epochs"
_ON_DEVICE = "leave it out, since batches arrive on the device that device= names"
_SAMPLING = "use shuffle=, batch_size= and split=; rank= and world= choose a rank's share"
_WORLD = "use world="

_HINTS = {
    "batch_sampler": _SAMPLING,
    "collate_fn": "batches arrive as tensors, so transform them in the loop",
    "dataset": "name an INI file, or give files= and slots=",
    "generator": "use seed=",
    "in_order": "leave it out, since batches always come in order",
    "multiprocessing_context": _NO_WORKERS,
    "num_replicas": _WORLD,
    "num_workers": "leave it out, or set the producer's threads with threads=",
    "persistent_workers": _NO_WORKERS,
    "pin_memory": _ON_DEVICE,
    "pin_memory_device": _ON_DEVICE,
    "prefetch_factor": _READS_AHEAD,
    "sampler": _SAMPLING,
    "timeout": "reconnect_seconds= limits the wait for a producer that has gone",
    "worker_init_fn": _NO_WORKERS,
    "world_size": _WORLD,
}


def refuse_foreign_keywords(settings: Mapping[str, object]) -> None:
    for key, value in settings.items():
        if key in _HINTS and value is not None:
            raise ConfigError(f"a slotfeed loader has no {key}: {_HINTS[key]}")
