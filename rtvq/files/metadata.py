"""What a recording says about itself, and the body of the chunk that keeps it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

from rtvq.errors import RtvqError
from rtvq.files.speakers import SPEAKERS

MAX_BYTES = 1 << 16  # of the whole, as it is stored
MAX_TAGS = 1024
_LATEST_TIME = (1 << 63) - 1
_OTHER_BYTES = 256  # enough for all but the tags


@dataclass(frozen=True)
class Metadata:
    """It is false if it holds nothing. Tags are untrusted text: escape them before showing them."""

    tags: Mapping[str, str] = field(default_factory=dict)
    layout: Sequence[str] = ()
    """A speaker for each channel, in WAV's order; or nothing, as for plain mono and stereo."""
    time_reference: int | None = None
    """A broadcast WAV's start, in samples since midnight."""

    def __post_init__(self) -> None:
        tags, layout, time = self.tags, self.layout or (), self.time_reference
        if not isinstance(tags, Mapping) or len(tags) > MAX_TAGS:
            raise RtvqError(f"tags must be a mapping of up to {MAX_TAGS} names to texts")
        if not all(name and _is_text(name) and _is_text(text) for name, text in tags.items()):
            raise RtvqError("a tag's name and its text must be Unicode strings, with no NUL")
        if not isinstance(layout, Sequence) or list(layout) != [
            name for name in SPEAKERS if name in layout
        ]:
            raise RtvqError(f"a layout must list some of {' '.join(SPEAKERS)}, in that order")
        if time is not None and not (isinstance(time, Integral) and 0 <= time <= _LATEST_TIME):
            raise RtvqError(
                "a time reference must be a whole number of samples, from 0 to 2^63 - 1"
            )
        object.__setattr__(self, "time_reference", None if time is None else int(time))
        object.__setattr__(self, "tags", dict(tags))
        object.__setattr__(self, "layout", tuple(layout))
        if (size := len(self.to_bytes())) > MAX_BYTES:
            raise RtvqError(f"tags may take {MAX_BYTES} bytes in all, not {size}")

    def __bool__(self) -> bool:
        return bool(self.tags or self.layout or self.time_reference is not None)

    def check_channels(self, channels: int) -> None:
        if len(self.layout) not in (0, channels):
            raise RtvqError(f"a layout of {len(self.layout)} does not suit {channels} channel(s)")

    def from_sample(self, start: int) -> "Metadata":
        """That of a part which starts there."""
        if self.time_reference is None:
            return self
        return replace(self, time_reference=min(self.time_reference + start, _LATEST_TIME))

    def to_bytes(self) -> bytes:
        return _stored(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Metadata":
        """Members that a later release may add are passed over."""
        try:
            if len(data) > MAX_BYTES:
                raise RtvqError(f"they take more than {MAX_BYTES} bytes")
            found = json.loads(data.decode())
            return cls(found.get("tags", {}), found.get("layout", ()), found.get("time_reference"))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise RtvqError(f"its tags cannot be read ({error})") from error


def fitting(tags: Mapping[str, str]) -> dict[str, str]:
    """As many as a `Metadata` can hold. The longest are the first to be left out."""
    sizes = {name: len(_stored({name: text})) for name, text in tags.items()}
    room, kept = MAX_BYTES - _OTHER_BYTES, set()
    for name in sorted(sizes, key=sizes.__getitem__)[:MAX_TAGS]:
        if (room := room - sizes[name]) >= 0:
            kept.add(name)
    return {name: text for name, text in tags.items() if name in kept}


def _stored(members: Mapping[str, object]) -> bytes:
    return json.dumps(members, ensure_ascii=False, separators=(",", ":")).encode()


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value)
