"""The order of channels. Within rtvq it is that of a WAV file."""

from collections.abc import Sequence

SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905

VORBIS_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
"""For each channel of an Ogg file, the WAV channel that it takes. Other counts keep their order."""


def wav_order(names: Sequence[str]) -> list[int]:
    """The channels, named as FFmpeg does, in WAV's order. Unnamed ones leave the order as it is."""
    places = range(len(names))
    if not set(names) <= set(SPEAKERS):
        return list(places)
    return sorted(places, key=lambda place: SPEAKERS.index(names[place]))


def layout_of(names: Sequence[str]) -> tuple[str, ...]:
    """The speakers in WAV's order; or nothing, if they are unnamed or are plain mono or stereo."""
    layout = tuple(name for name in SPEAKERS if name in names)
    return layout if len(layout) == len(names) and layout not in (("FC",), ("FL", "FR")) else ()


def mask_of(layout: Sequence[str]) -> int:
    """As a WAV file gives it."""
    return sum(1 << SPEAKERS.index(name) for name in layout)
