"""A measurement, and how it is printed."""

from dataclasses import dataclass, field

from harness import Answer

ROW_FORMAT = "{:<32} {:>12} {:>16} {:>12} {:>8}  {}"
HEADING = ROW_FORMAT.format("case", "ours", "goal", "peer", "ratio", "")


@dataclass(frozen=True)
class Peer:
    name: str
    value: float | None = None  # None: not run, and the name says why


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    goal: float | None = None
    peer: Peer | None = None
    note: str = ""
    runs: list[Answer] = field(default_factory=list)
    decimals: int = 2

    @property
    def higher_is_better(self) -> bool:
        return self.unit.endswith(("/s", "hits"))

    def quantity(self, value: float) -> str:
        return f"{value:.{0 if value >= 100 else self.decimals}f} {self.unit}".rstrip()

    def goal_text(self) -> str:
        if self.goal is None:
            return ""
        met = self.value >= self.goal if self.higher_is_better else self.value <= self.goal
        return f"{self.quantity(self.goal)} {'met' if met else 'MISS':<4}"

    def __str__(self) -> str:
        peer_text = ratio_text = ""
        if self.peer and self.peer.value:
            ratio = self.value / self.peer.value
            peer_text = self.quantity(self.peer.value)
            ratio_text = f"{ratio if self.higher_is_better else 1 / ratio:.2f}x"
        notes = "; ".join(filter(None, [self.peer.name if self.peer else "", self.note]))
        ours = self.quantity(self.value)
        return ROW_FORMAT.format(self.name, ours, self.goal_text(), peer_text, ratio_text, notes)
