"""What the C library's failures and notices become."""

import errno
import logging
from typing import NoReturn


class Error(RuntimeError):
    """A failure, with the producer's own message."""

    errno: int | None = None


class ConfigError(Error, ValueError):
    """Settings, files or a state that cannot be used."""


class StreamError(ConfigError, TypeError):
    """What a stream cannot do. As a TypeError, it tells list() and tqdm that there is no length."""


class DataError(Error):
    """A malformed record. The message gives its file, line, slot and text."""


class ProducerGone(Error):  # noqa: N818
    """The producer is not running, or died and did not come back in time."""


_CLASSES: dict[int, type[Error]] = {
    errno.EINVAL: ConfigError,
    errno.ENOENT: ConfigError,
    errno.ESTALE: ConfigError,
    errno.ESPIPE: StreamError,
    errno.EBADMSG: DataError,
    errno.EPIPE: ProducerGone,
    errno.ECONNREFUSED: ProducerGone,
}


def raise_failure(number: int, message: str) -> NoReturn:
    error = _CLASSES.get(number, Error)(message)
    error.errno = number
    raise error


def log_notice(message: str) -> None:
    logging.getLogger("slotfeed").warning("%s", message)
