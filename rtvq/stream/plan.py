"""All that is fixed about a loop. A `Loop` is built from this once, and only its controls move."""

from dataclasses import dataclass
from typing import Literal, Protocol

from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.filters import Filter
from rtvq.stream.options import DEFAULT_BUFFER
from rtvq.stream.stages.guard import UNGUARDED, Protection
from rtvq.stream.stages.probe import Probe


class Transport(Protocol):
    """Takes each frame as it is encoded, on the audio thread. The plan keeps it alive."""

    take_frame: int  # the address of a C function, as `SENDER.transport` describes
    address: int


@dataclass(frozen=True)
class Sending:
    format: Format
    effort: Effort = "default"
    filters: tuple[Filter, ...] = ()
    inputs: tuple[int, ...] | None = None
    """The device's channel, from 0, for each of the format's. By default they are the first."""
    width: int = 0
    """The channels to open, if that is more than `inputs` needs."""
    voice: bool = True
    """Whether it is decoded again, as a source."""
    outbox: bool = False
    transport: Transport | None = None


@dataclass(frozen=True)
class Plan:
    sample_rate: int
    outputs: tuple[int, ...]
    """The device's channels, from 0, that the mix plays on."""
    sending: Sending | None = None
    feeds: tuple[Format, ...] = ()
    """A source for each, whose packets a program supplies."""
    buffer: float = DEFAULT_BUFFER
    vacancies: int = 0
    """Places for sources that come and go while the sound runs."""
    protection: Protection = UNGUARDED
    clock: Literal["none", "real", "processor"] | int = "none"
    """What times the callbacks. An `int` is the address of a simulation's time."""
    probe: Probe | None = None


def through_codec(
    fmt: Format, effort: Effort = "default", filters: tuple[Filter, ...] = ()
) -> Plan:
    """Input, filters, encoder, decoder and output, with each channel in its place."""
    return Plan(fmt.sample_rate, tuple(range(fmt.channels)), Sending(fmt, effort, filters))
