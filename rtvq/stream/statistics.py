"""What the loop has seen, as other threads read it.

The audio thread alone writes each figure, as one aligned word, so reading takes no lock. Two
figures may be a callback apart.
"""

import math
from dataclasses import dataclass

from rtvq.stream.loop import Loop
from rtvq.stream.stages.meters import peak_db


@dataclass(frozen=True)
class Statistics:
    """Levels, SNR and load cover about the last third of a second; counts cover the whole run."""

    seconds: float  # of audio so far
    period: int  # the most samples that the device has wanted at once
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
    overflowed_frames: int  # not taken in time
    buffered_frames: int  # fed, and not yet played
    underruns: int  # times that the fed packets ran out
    skipped_frames: int  # fed, and dropped to keep the delay down
    missed_frames: int = 0  # that passed while no callback came, as when the process is stopped
    filter_faults: int = 0  # frames that were silenced, because a custom filter failed


def read_statistics(loop: Loop) -> Statistics:
    """The figures as they stand. It never waits for the audio thread, or holds it up."""
    state, timing, sender = loop.state, loop.state.timing, loop.state.sender
    voice = loop.voice if loop.monitor or not loop.feeds else None
    signal, noise = (voice.state.meter.signal, voice.state.meter.noise) if voice else (0, 0)
    heard = [source.state for source in (voice, *loop.feeds) if source]
    return Statistics(
        seconds=loop.samples / loop.sample_rate,
        period=loop.period,
        delay=loop.delay,
        input_db=peak_db(sender.meter),
        output_db=peak_db(state.meter),
        snr_db=10 * math.log10(signal / noise) if signal > 0 and noise > 0 else None,
        load=float(timing.load),
        dropouts=int(timing.dropouts),
        late_callbacks=int(timing.late),
        lost_frames=sum(int(source.lost) for source in heard),
        cleaned_samples=loop.cleaned_samples,
        heard_input=bool(sender.heard),
        howling=loop.howling,
        overflowed_frames=int(sender.overflowed),
        buffered_frames=sum(len(feed.inbox) for feed in loop.feeds),
        underruns=sum(int(source.inbox.underruns) for source in heard),
        skipped_frames=sum(int(source.inbox.skipped) for source in heard),
        missed_frames=int(sender.missed),
        filter_faults=loop.filters.faults if loop.filters else 0,
    )
