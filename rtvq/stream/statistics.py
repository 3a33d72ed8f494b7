"""What the loop has seen, as other threads read it.

The audio thread alone writes each figure, as one aligned word, so reading takes no lock. Two
figures may be a callback apart.
"""

import math
from dataclasses import dataclass

from rtvq.native.memory import Record


@dataclass(frozen=True)
class Statistics:
    """Levels, SNR and load cover about the last third of a second; counts cover the whole run."""

    seconds: float  # of audio so far
    period: int  # samples in the longest block that the driver has brought
    delay: int  # samples that the loop adds
    input_db: float  # the peak, relative to full scale
    output_db: float
    snr_db: float | None  # None in silence, and when the packets come from elsewhere
    load: float  # the share of real time that the callback takes
    dropouts: int  # callbacks for which the driver reported an underflow or an overflow
    late_callbacks: int  # callbacks that ended later than the driver's buffer allows
    lost_frames: int  # concealed, whatever the reason
    cleaned_samples: int  # input that was not finite, or was past +12 dB
    heard_input: bool  # False while the input has been nothing but zeros
    howling: bool  # True while the output is muted for sustained clipping
    overflowed_frames: int  # not taken in time, and replaced by silence
    buffered_frames: int  # fed, and not yet played
    underruns: int  # times that the fed packets ran out
    skipped_frames: int  # fed, and dropped to keep the delay down


def read_statistics(loop: Record, cleaned_samples: int, buffered_frames: int) -> Statistics:
    meters, timing = loop.meters, loop.timing
    signal, noise = float(meters.signal), float(meters.noise)
    comparable = signal > 0 and noise > 0 and not loop.inbox.packets
    return Statistics(
        seconds=float(loop.samples * timing.sample_time),
        period=int(loop.period),
        delay=int(loop.delay),
        input_db=_decibels(meters.input_peak),
        output_db=_decibels(meters.output_peak),
        snr_db=10 * math.log10(signal / noise) if comparable else None,
        load=float(timing.load),
        dropouts=int(timing.dropouts),
        late_callbacks=int(timing.late),
        lost_frames=int(loop.link.lost),
        cleaned_samples=cleaned_samples,
        heard_input=bool(meters.heard),
        howling=bool(loop.guard.howls > loop.guard.forgiven[0]),
        overflowed_frames=int(loop.outbox.overflowed),
        buffered_frames=buffered_frames,
        underruns=int(loop.inbox.underruns),
        skipped_frames=int(loop.inbox.skipped),
    )


def _decibels(amplitude: float) -> float:
    return 20 * math.log10(amplitude) if amplitude > 0 else -math.inf
