"""The order of channels. Within rtvq it is that of a WAV file."""

from collections.abc import Sequence

_WAV = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905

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
    if not set(names) <= set(_WAV):
        return list(places)
    return sorted(places, key=lambda place: _WAV.index(names[place]))
