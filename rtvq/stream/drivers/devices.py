"""Choosing sound devices. This is only the reasoning; portaudio.py supplies the list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from rtvq.errors import RtvqError

ALSA, JACK, WASAPI = "ALSA", "JACK Audio Connection Kit", "Windows WASAPI"
_PREFERRED = (JACK, WASAPI, "Core Audio", ALSA)  # on Windows, PortAudio would take the slow MME

MAX_PERIOD = 8192  # samples in each of a device's calls

DeviceName: TypeAlias = int | str | None
"""A device's number, a part of its name, or None for the default."""

Direction: TypeAlias = Literal["input", "output"]
DIRECTIONS: tuple[Direction, ...] = ("input", "output")


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    host: str  # the host API
    inputs: int  # channels
    outputs: int
    sample_rate: int  # its own
    default_for: tuple[Direction, ...] = ()  # within its host API

    def channels(self, direction: Direction) -> int:
        return self.inputs if direction == "input" else self.outputs

    def __str__(self) -> str:
        return f'"{self.name}"'


class Route(NamedTuple):
    """The devices of one stream. One of the two may be missing."""

    input: Device | None
    output: Device | None

    @property
    def main(self) -> Device:
        """The device whose own rate is the default."""
        device = self.output or self.input
        assert device is not None
        return device

    @property
    def least_inputs(self) -> int:
        """Asked for one channel, a desktop's sound server gives a mix of two, not the first."""
        return min(self.input.inputs, 2) if self.input and self.input.host != JACK else 0

    def __str__(self) -> str:
        return " and ".join(dict.fromkeys(str(device) for device in self if device))


def check_period(period: int | None) -> None:
    if period is not None and not 1 <= period <= MAX_PERIOD:
        raise RtvqError(f"the period must be 1 to {MAX_PERIOD} samples, not {period}")


def choose_route(devices: Sequence[Device], names: dict[Direction, DeviceName]) -> Route:
    """Devices for the directions in `names`, on the quickest host API that has them all."""
    matches = {direction: _matching(devices, direction, name) for direction, name in names.items()}
    hosts = [{device.host for device in found} for found in matches.values()]
    shared = [device.host for device in devices if all(device.host in some for some in hosts)]
    if not shared:
        sides = " and ".join(", ".join(sorted(some)) for some in hosts)
        raise RtvqError(
            f"the input and the output must share a host API, but are on {sides}; "
            "choose two from `rtvq devices` that do"
        )
    host = min(shared, key=lambda name: (*_PREFERRED, name).index(name))
    chosen = {
        direction: _only([device for device in found if device.host == host], names[direction])
        for direction, found in matches.items()
    }
    return Route(chosen.get("input"), chosen.get("output"))


def _matching(devices: Sequence[Device], direction: Direction, name: DeviceName) -> list[Device]:
    able = [device for device in devices if device.channels(direction)]
    if not able:
        raise RtvqError(f"there is no {direction} device; connect one, or try `rtvq demo`")
    if name is None:
        found = [device for device in able if direction in device.default_for]
    elif str(name).isdecimal():
        found = [device for device in able if device.number == int(name)]
    else:
        found = [device for device in able if str(name).casefold() in device.name.casefold()]
    if not found:
        which = "is the default" if name is None else f"matches {name!r}"
        raise RtvqError(f"no {direction} device {which}; choose one from `rtvq devices`")
    return found


def _only(found: list[Device], name: DeviceName) -> Device:
    found = [device for device in found if device.name.casefold() == str(name).casefold()] or found
    if len(found) > 1:
        choices = ", ".join(f"{device.number} for {device}" for device in found)
        raise RtvqError(f"{name!r} matches several devices; give a number: {choices}")
    return found[0]
