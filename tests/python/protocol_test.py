"""docs/protocol.md against the C sources, and a client that knows only what the page says."""

import base64
import json
import mmap
import re
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

import slotfeed
from support import ROWS, record, settings_for, wait_until
from watching import serving

ROOT = Path(__file__).parents[2]
if not (ROOT / "docs" / "protocol.md").exists():
    pytest.skip("a bundle has no docs or sources", allow_module_level=True)
PAGE = (ROOT / "docs" / "protocol.md").read_text()
VERSION = int(re.search(r"This is version (\d+)", PAGE)[1])
CONSTANTS = {name: int(value) for value, name in re.findall(r"\| (\d+) \| `(SF_\w+)`", PAGE)}
SECTIONS = re.findall(r"^### `(\w+)`: (\d+) bytes$(.*?)(?=^#)", PAGE, re.MULTILINE | re.DOTALL)
SIZES = {name: int(size) for name, size, _ in SECTIONS}
FIELDS = {
    name: {
        field: (int(at), kind)
        for at, field, kind in re.findall(r"\| (\d+) \| `([a-z_.]+)` \| `(.*?)`", text)
    }
    for name, _, text in SECTIONS
}
CODES = {"u8": "B", "u32": "I", "i32": "i", "u64": "Q", "text": "s"}


def format_of(kind):
    base, _, count = kind.rstrip("]").partition("[")
    return f"{SIZES[kind]}s" if kind in SIZES else f"={count}{CODES[base]}"


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_page_agrees_with_the_sources():
    headers = ["catalogue.c", "graph_summary.h", "message.h", "ring_layout.h"]
    claims = [f"SF_PROTOCOL_VERSION == {VERSION}"]
    claims += [f"{name} == {value}" for name, value in CONSTANTS.items()]
    flags = sum(value for name, value in CONSTANTS.items() if name.startswith("SF_HELLO_"))
    claims.append(f"SF_HELLO_KNOWN_FLAGS == {flags}")
    for name, fields in FIELDS.items():
        claims.append(f"sizeof(struct {name}) == {SIZES[name]}")
        for field, (at, kind) in fields.items():
            claims.append(f"offsetof(struct {name}, {field}) == {at}")
            claims.append(
                f"sizeof((struct {name} *)0)->{field} == {struct.calcsize(format_of(kind))}"
            )
    source = [f'#include "shm/{header}"' for header in headers]
    source += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    words = ["cc", "-fsyntax-only", "-D_GNU_SOURCE", f"-I{ROOT}", "-xc", "-"]
    answer = subprocess.run(
        words, input="\n".join(source), capture_output=True, text=True, check=False
    )
    assert answer.returncode == 0, answer.stderr

    declared = "".join(
        (ROOT / "shm" / name).read_text() for name in ("message.h", "ring.h", "catalogue.h")
    )
    names = set(re.findall(r"^    (SF_(?:MESSAGE|HELLO|ENTRY|FIELD)_\w+)", declared, re.MULTILINE))
    assert names - set(CONSTANTS) == {"SF_HELLO_KNOWN_FLAGS"}


class View:
    def __init__(self, name, memory, start=0):
        self.fields, self.memory, self.start = FIELDS[name], memory, start

    def __getitem__(self, field):
        at, kind = self.fields[field]
        values = struct.unpack_from(format_of(kind), self.memory, self.start + at)
        if kind.startswith("text"):
            return values[0].split(b"\0")[0].decode()
        return values if len(values) > 1 else values[0]

    def __setitem__(self, field, value):
        at, kind = self.fields[field]
        # Not pack_into, which would show zeros for a moment.
        packed = struct.pack(format_of(kind), value)
        self.memory[self.start + at : self.start + at + len(packed)] = packed


class Client:
    def __init__(self, path, version=VERSION, **fields):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(60)
        self.socket.connect(str(path))
        hello = View("sf_hello", bytearray(SIZES["sf_hello"]))
        for field, value in fields.items():
            hello[field] = value
        self.send("HELLO", hello.memory, version)

    def send(self, kind, body=b"", version=VERSION):
        self.socket.send(struct.pack("=II", version, CONSTANTS[f"SF_MESSAGE_{kind}"]) + body)

    def receive(self, kind, writable=None):
        """The body, and a mapping of each descriptor."""
        packet, fds, _, _ = socket.recv_fds(self.socket, 4096, 3)
        assert struct.unpack_from("=II", packet) == (VERSION, CONSTANTS[f"SF_MESSAGE_{kind}"])
        maps = []
        for i, fd in enumerate(fds):
            maps.append(mmap.mmap(fd, 0, prot=mmap.PROT_READ | mmap.PROT_WRITE * (i == writable)))
            socket.close(fd)
        return packet[8:], maps


class Trainer(Client):
    def __init__(self, path, **fields):
        super().__init__(path, epochs=1, **fields)
        body, (ready, returned, catalogue) = self.receive("WELCOME", writable=1)
        self.welcome = View("sf_welcome", body)
        self.ready = View("sf_ready_queue", ready)
        self.returned = View("sf_returned_queue", returned)
        self.counts = View("sealed_catalogue", catalogue)
        first = SIZES["sealed_catalogue"] + 128 * self.counts["tensor_count"]
        starts = range(first, len(catalogue), SIZES["sf_field"])
        self.fields = [View("sf_field", catalogue, start) for start in starts]

    def take(self):
        taken = self.returned["taken"]
        if self.ready["published"] == taken:
            self.returned["awaited_since"] = time.monotonic_ns()
            self.returned["awaited"] = taken + 1
            self.send("DOORBELL")
            wait_until(lambda: self.ready["published"] > taken)
        stride = -(-self.ready["entry_bytes"] // 64) * 64
        start = SIZES["sf_ready_queue"] + taken % self.ready["capacity"] * stride
        entry = View("sf_entry", self.ready.memory[start : start + self.ready["entry_bytes"]])
        self.returned["taken"] = taken + 1
        return entry

    def give_back(self, entry):
        count = self.returned["returned"]
        ticket = entry["batch.ticket.arena"] << 32 | entry["batch.ticket.place"]
        at = FIELDS["sf_returned_queue"]["tickets"][0] + count % 4096 * 8
        struct.pack_into("=Q", self.returned.memory, at, ticket)
        self.returned["returned"] = count + 1
        if self.ready["doorbell_at"] == count + 1:
            self.send("DOORBELL")

    def tensor(self, entry, index):
        """As a list of rows."""
        start = SIZES["sf_entry"] + index * SIZES["sf_tensor_entry"]
        own = View("sf_tensor_entry", entry.memory, start)
        rows, columns = own["shape"] if own["ndim"] == 2 else (1, own["shape"][0])
        codes = {
            CONSTANTS["SF_FLOAT32"]: "f",
            CONSTANTS["SF_INT32"]: "i",
            CONSTANTS["SF_INT64"]: "q",
        }
        flat = struct.unpack_from(
            f"={rows * columns}{codes[own['dtype']]}", self.arena, own["offset"]
        )
        return [list(flat[row * columns : (row + 1) * columns]) for row in range(rows)]

    def slot(self, entry, field):
        first, tensor = field["first"], self.tensor(entry, field["tensor"])
        if not field["flags"] & CONSTANTS["SF_FIELD_RAGGED"]:
            return [row[first : first + field["width"]] for row in tensor]
        ranges = SIZES["sf_entry"] + self.counts["tensor_count"] * SIZES["sf_tensor_entry"]
        values = tensor[0][
            View("sf_range", entry.memory, ranges + first * SIZES["sf_range"])["start"] :
        ]
        cuts = self.tensor(entry, field["offsets_tensor"])[first]
        return [values[cuts[row] : cuts[row + 1]] for row in range(entry["batch.rows"])]

    def batches(self):
        while (entry := self.take())["kind"] != CONSTANTS["SF_ENTRY_EPOCH_END"]:
            if entry["kind"] == CONSTANTS["SF_ENTRY_ARENA"]:
                [self.arena] = self.receive("ARENA_FD")[1]
                continue
            slots = {field["name"]: self.slot(entry, field) for field in self.fields}
            self.give_back(entry)
            yield (
                entry,
                [dict(zip(slots, row, strict=True)) for row in zip(*slots.values(), strict=True)],
            )

    def position_after(self, entry):
        position = View("sf_position", bytearray(self.welcome["start"]))
        for field in "epoch", "window", "row":
            position[f"progress.{field}"] = entry[f"batch.{field}"]
        position["progress.batch"] = entry["batch.index"] + 1
        return position


def text_of(position):
    packed = position.memory[:96] + bytes([0]) + position["file_count"].to_bytes(3, "little")
    checksum = 0xCBF29CE484222325
    for byte in packed:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return "sf1." + base64.urlsafe_b64encode(
        packed + checksum.to_bytes(8, "little")
    ).decode().rstrip("=")


@pytest.fixture(scope="module")
def served(data):
    with serving(settings_for(data), memory="4MiB") as service:
        yield service.socket


def test_a_client_reads_an_epoch_and_resumes(served):
    trainer = Trainer(served)
    batches = list(trainer.batches())
    assert [row for _, rows in batches for row in rows] == [record(row) for row in range(ROWS)]
    assert trainer.take()["kind"] == CONSTANTS["SF_ENTRY_FINISHED"]

    position = trainer.position_after(batches[2][0])
    flags = CONSTANTS["SF_HELLO_HAS_POSITION"]
    resumed = Trainer(served, flags=flags, position=bytes(position.memory))
    assert [rows for _, rows in resumed.batches()] == [rows for _, rows in batches[3:]]
    with slotfeed.Loader(served, device="cpu") as loader:
        loader.load_state_dict({"position": text_of(position)})
        assert next(iter(loader)).index == 3


def test_another_version_is_refused_naming_both(served):
    message = View("sf_error", Client(served, version=77).receive("REFUSAL")[0])["message"]
    assert f"version 77 and this one version {VERSION}" in message


def test_a_count_shows_in_the_status_while_it_is_made(data):
    with serving({**settings_for(data), "pipe_command": "sleep 60"}) as service:
        flags = CONSTANTS["SF_HELLO_DESCRIBE"] | CONSTANTS["SF_HELLO_COUNT"]
        with Client(service.socket, flags=flags).socket:
            assert service.trainer()["state"] == "preparing"
        service.process.terminate()
        service.process.wait()


def test_reports_that_nobody_reads_hold_up_nobody(served):
    deaf = [Client(served, flags=CONSTANTS["SF_HELLO_STATUS"]) for _ in range(100)]
    assert len(list(Trainer(served).batches())) == -(-ROWS // 64)
    [report] = deaf[-1].receive("STATUS")[1]
    assert json.loads(report[:])["pipelines"][0]["name"] == "main"
