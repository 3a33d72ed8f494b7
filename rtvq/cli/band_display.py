"""What a link shows of its players: a panel with keys on a terminal, or else lines."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from rtvq.cli import dashboard
from rtvq.cli.exits import say
from rtvq.cli.watching import STEP_DB, stepped
from rtvq.link.link import Link
from rtvq.link.running import Relay
from rtvq.net.limits import VERSION

_PAN_STEP = 0.25


def invite(end: Link | Relay, as_json: bool) -> None:
    """At a host, print what the others are to run."""
    if not (commands := end.invitations):
        return
    if as_json:
        print(json.dumps({"port": end.port, "key": end.key, "invitations": commands}), flush=True)
    else:
        say("the others run this; from another network, put your public address in it")
        print(*commands, sep="\n", flush=True)


class BandDisplay:
    def __init__(self, end: Link | Relay, as_json: bool) -> None:
        self._end, self._as_json = end, as_json
        self._link = end if isinstance(end, Link) else None
        self._chosen, self._second = "", 0
        self._names: set[str] = set()
        self._refused: int | None = None

    @contextlib.contextmanager
    def shown(self, interactive: bool) -> Iterator[Callable[[float], None]]:
        """Gives a function to call often, with the seconds so far."""
        with dashboard.panel(self._draw) if interactive else contextlib.nullcontext() as redraw:

            def show(seconds: float) -> None:
                self._tell_news()
                if redraw:
                    redraw()
                elif int(seconds) > self._second:
                    self._second = int(seconds)
                    print(self._json(seconds) if self._as_json else self._line(), flush=True)

            yield show

    def obey(self, keys: str) -> None:
        players = self._end.players
        if not (names := list(players)):
            return
        for key in keys or " ":  # with no key too, so that the chosen player is one who is here
            place = names.index(self._chosen) if self._chosen in names else 0
            self._chosen = names[(place + (key in "n\t")) % len(names)]
            player = players[self._chosen]
            if key in "[]":
                player.gain_db = stepped(player.gain_db, STEP_DB if key == "]" else -STEP_DB)
            elif key in ",.":
                player.pan = min(max(player.pan + (_PAN_STEP if key == "." else -_PAN_STEP), -1), 1)
            elif key == "x":
                player.muted = not player.muted

    def _tell_news(self) -> None:
        names = set(self._end.players)
        for name in sorted(names ^ self._names):
            say(f"{name} {'is here' if name in names else 'has left'}")
        self._names = names
        if (version := self._end.refused_version) != self._refused:
            self._refused = version
            say(f"refused a guest that speaks version {version} of the protocol; this is {VERSION}")

    def _json(self, seconds: float) -> str:
        players = [
            dataclasses.asdict(player.figures())
            | {"gain_db": player.gain_db, "pan": player.pan, "muted": player.muted}
            for player in self._end.players.values()
        ]
        line: dict[str, Any] = {"seconds": seconds}
        if link := self._link:
            own = link.statistics()
            line |= {"name": link.name, "connected": link.connected, "copies": link.copies}
            line |= {
                name: getattr(own, name) for name in ("input_db", "output_db", "load", "dropouts")
            }
        return json.dumps(_plain(line) | {"players": [_plain(each) for each in players]})

    def _line(self) -> str:
        if self._link and not self._link.connected:
            return f"{self._second} s: not connected"
        parts = []
        for player in self._end.players.values():
            figures = player.figures()
            heard = (
                f"{dashboard.level(figures.level_db)}, {figures.delay_ms:.1f} ms "
                f"(network {figures.network_ms:.1f}, buffer {figures.buffer_ms:.1f}) "
                f"and {figures.devices_ms:.1f} in devices, "
                f"{figures.lost} lost, {figures.late} late, {figures.repaired} repaired"
            )
            unheard = f"network {figures.network_ms:.1f} ms"
            parts.append(f"{figures.name}: {heard if player.format else unheard}")
        return f"{self._second} s: {'; '.join(parts) or 'nobody else is here'}"

    def _draw(self) -> RenderableType:
        assert self._link
        heads = "gain", "pan", "delay", "net", "buffer", "devices", "lost", "late", "repaired"
        columns = (Column(head, justify="right", no_wrap=True) for head in heads)
        table = Table(
            Column("", no_wrap=True, max_width=10),
            "level",
            *columns,
            box=None,
            padding=(0, 1, 0, 0),
        )
        for name, player in self._end.players.items():
            figures = player.figures()
            times = figures.delay_ms, figures.network_ms, figures.buffer_ms, figures.devices_ms
            table.add_row(
                Text(name, "reverse" if name == self._chosen else ""),
                dashboard.meter(figures.level_db, 10),
                Text("muted", "bold red") if player.muted else f"{player.gain_db:+.0f}",
                f"{'LR'[player.pan > 0]}{abs(100 * player.pan):.0f}" if player.pan else "C",
                *(f"{time:.1f}" for time in times),
                *map(str, (figures.lost, figures.late, figures.repaired)),
            )
        own = self._link.statistics()
        table.add_row(Text(self._link.name, "dim"), dashboard.meter(own.input_db, 10))
        state = "" if self._link.connected else "Not connected. "
        facts = f"{state}Times are in ms. Load {own.load:.0%}, {own.dropouts} dropouts."
        keys = Text("[n]ext player  [ ] its gain  , . its pan  [x] mutes it")
        return Group(table, Text(facts), keys, dashboard.common_keys(self._link))


def _plain(figures: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so silence is null."""
    return {
        name: (round(value, 3) if math.isfinite(value) else None)
        if isinstance(value, float)
        else value
        for name, value in figures.items()
    }
