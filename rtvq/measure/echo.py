"""The round trip through a host, which sends this end's own sound back to it and to nobody else."""

import contextlib
import time
from dataclasses import dataclass

import numpy as np

from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.link.running import End
from rtvq.measure.round_trip import BURST, LONGEST, RoundTrip, bursts, check_repeats, find
from rtvq.net.messages import check_format
from rtvq.net.players import VACANCIES, Band, Figures
from rtvq.stream.drivers.devices import check_period
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.stages.peer import supply

SETTLING = 2.0  # seconds in which the buffer finds its length
_PATIENCE = 5.0  # seconds to wait for the host


@dataclass(frozen=True)
class Echo:
    trip: RoundTrip  # from the encoder's input to the decoder's output
    figures: Figures


def measure_echo(
    address: str, key: str | None, fmt: Format, effort: Effort, period: int, repeats: int
) -> Echo:
    """No sound device is opened: the loop is called by the clock, a period at a time."""
    check_period(period)
    check_repeats(repeats)
    end, rate = End(address, key, 0, None, check_format(fmt)), fmt.sample_rate
    sending = Sending(fmt, effort, voice=False, transport=end.board)
    loop = Loop(Plan(rate, (0,), sending, vacancies=VACANCIES, clock="real"))
    end.take_part("latency", Band(loop), echoes=True)
    noise, reach = bursts(repeats), BURST + round(LONGEST * rate)
    sound = np.concatenate([np.zeros(round(SETTLING * rate)), *noise, np.zeros(reach + period)])
    blocks = np.tile(sound[: len(sound) // period * period, None], fmt.channels).astype(np.float32)
    supply.unit.load()  # these two compile now, and not against the clock
    drive(loop, blocks[:0], period)
    with contextlib.closing(end):
        end.start()
        began = time.monotonic()
        while not end.member.band.players:
            end.check()
            if time.monotonic() > began + _PATIENCE:
                raise RtvqError(
                    f"{address} does not answer; check the address, the key and its firewall"
                )
            time.sleep(0.01)
        (player,), heard, began = end.member.band.players.values(), [], time.monotonic()
        for at in range(0, len(blocks), period):
            time.sleep(max(began + at / rate - time.monotonic(), 0))
            heard.append(drive(loop, blocks[at : at + period], period))
        figures = player.figures()
    later = np.concatenate(heard)[round(SETTLING * rate) :]
    lags = [find(burst, later[n * BURST : n * BURST + reach]) for n, burst in enumerate(noise)]
    found = tuple(lag for lag in lags if lag is not None)
    if 2 * len(found) <= repeats:
        raise RtvqError(f"most of the probe did not come back from {address}")
    return Echo(RoundTrip(found), figures)
