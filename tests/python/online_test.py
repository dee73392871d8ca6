"""A FIFO through the loaders, and the count of skipped records."""

import os
import threading

import pytest

import slotfeed.torch
from support import rows_of, write_data


def test_each_writer_of_a_fifo_is_one_pass(make_loader, device, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    loader = make_loader(device, files=fifo)
    with pytest.raises(slotfeed.StreamError, match="cannot be counted"):
        len(loader)
    for rows in range(300), range(300, 350):
        writer = threading.Thread(target=write_data, args=(fifo, rows))
        writer.start()
        assert rows_of(*list(loader)) == list(rows)
        writer.join()
    with pytest.raises(slotfeed.StreamError, match="cannot be resumed"):
        loader.load_state_dict(loader.state_dict())


def test_breaking_out_of_a_fifo_loses_no_record(make_loader, device, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    loader = make_loader(device, files=fifo, batch_size=10)
    writer = threading.Thread(target=write_data, args=(fifo, range(300)))
    writer.start()
    first = [row for _ in range(3) for row in rows_of(next(iter(loader)))]
    assert first + rows_of(*loader) == list(range(300))
    writer.join()


def test_the_loader_counts_bad_records_after_the_last_good_one(make_loader, tmp_path):
    path = write_data(tmp_path / "rows.tsv", range(64))
    with path.open("a") as file:
        file.write("bad\n" * 900)
    loader = make_loader(files=path, on_bad_record="skip")
    assert rows_of(*loader) == list(range(64))
    assert loader.skipped == 900
