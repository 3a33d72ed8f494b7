"""List the sound devices, and mark the ones that are used by default."""

import argparse
import contextlib

from rtvq.errors import RtvqError
from rtvq.stream.drivers.devices import DIRECTIONS, choose_route


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.table import Table

    from rtvq.stream.drivers.portaudio import list_devices

    devices = list_devices()
    if not devices:
        raise RtvqError("there is no sound device; connect one, or try `rtvq demo`")
    defaults = {}
    for way in DIRECTIONS:
        with contextlib.suppress(RtvqError):
            defaults[way] = choose_route(devices, {way: None}).main

    table = Table("Number", "Name", "Host API", "In", "Out", "Hz", "Default", box=None)
    for device in devices:
        role = ", ".join(way for way, default in defaults.items() if default == device)
        row = device.number, device.name, device.host, device.inputs, device.outputs
        table.add_row(*map(str, row), str(device.sample_rate), role)
    console = Console(markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000  # one line for each device, to search
    console.print(table)
    return 0
