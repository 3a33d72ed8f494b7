"""Runs the loop on a sound device. Every use of sounddevice, and of its private names, is here."""

import atexit
import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rtvq.errors import RtvqError
from rtvq.stream.drivers.devices import ALSA, DIRECTIONS, JACK, WASAPI, Device, Route
from rtvq.stream.options import check_period

if TYPE_CHECKING:  # listing devices does not wait for Numba
    from rtvq.stream.loop import Loop

PATIENCE = 5.0  # seconds without a callback, or an answer, after which a device counts as gone
POLL = 0.005  # seconds between two looks by a thread that waits for the audio

_BAD_CHANNELS, _BAD_RATE, _UNAVAILABLE = -9998, -9997, -9985  # PaErrorCode

_open_streams: set["DeviceStream"] = set()
"""Keeps a loop's memory from being freed, and then played, while PortAudio may still call it."""


def _sounddevice() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise RtvqError(
            f"{error}; install it (on Debian and Ubuntu: sudo apt install libportaudio2)"
        ) from error
    except Exception as error:  # a PortAudioError, whose class a failed import does not give
        raise RtvqError(f"{error}; check that the system's sound server is running") from error
    return sounddevice


def list_devices() -> list[Device]:
    """The devices that were there when this process first asked."""
    sounddevice = _sounddevice()
    hosts = sounddevice.query_hostapis()
    devices = []
    for number, info in enumerate(sounddevice.query_devices()):
        host = hosts[info["hostapi"]]
        devices.append(
            Device(
                number,
                info["name"],
                host["name"],
                info["max_input_channels"],
                info["max_output_channels"],
                round(info["default_samplerate"]),
                tuple(way for way in DIRECTIONS if host[f"default_{way}_device"] == number),
            )
        )
    return devices


class DeviceStream:
    """A `Loop` that is running on a device, from when this is made until `close`."""

    def __init__(self, loop: "Loop", route: Route, period: int | None = None) -> None:
        self._sounddevice, self._loop, self._route = _sounddevice(), loop, route
        self._stream: Any = None
        self._lock = threading.Lock()  # so that no thread asks about a stream that is closing
        try:
            with _no_stderr():
                self._open(period)
        except BaseException as error:
            self.close()
            if isinstance(error, self._sounddevice.PortAudioError):
                raise RtvqError(self._explain(error)) from error
            raise
        self._samples, self._moved = 0, time.monotonic()

    def _open(self, period: int | None) -> None:
        sounddevice, loop, route = self._sounddevice, self._loop, self._route
        rate, host = loop.format.sample_rate, route.main.host
        channels = loop.format.channels, int(loop.state.output_channels)
        for direction, device, wanted in zip(DIRECTIONS, route, channels, strict=True):
            if device and device.channels(direction) < wanted:
                raise RtvqError(
                    f"{device} has {device.channels(direction)} {direction} channel(s), and the "
                    f"stream has {wanted}; use fewer, or another device"
                )
        if period is not None and host == JACK:
            raise RtvqError("a JACK server sets the period itself; change it with jack_bufsize")
        check_period(period)

        self._stream = sounddevice._StreamBase(
            "duplex" if all(route) else "input" if route.input else "output",
            samplerate=rate,
            blocksize=period or 0,  # a size that the host did not choose can add a period of delay
            device=tuple((device or route.main).number for device in route),
            channels=channels,
            dtype="float32",
            latency=period / rate if period else "low",
            # Without this, WASAPI takes only the system mixer's own rate and channels.
            extra_settings=sounddevice.WasapiSettings(auto_convert=True)
            if host == WASAPI
            else None,
            callback=loop.callback,
            userdata=sounddevice._ffi.cast("void *", loop.address),
            wrap_callback=None,
        )
        _open_streams.add(self)
        if abs(self._stream.samplerate / rate - 1) > 1e-3:  # ALSA may settle for a nearby rate
            raise sounddevice.PortAudioError("", _BAD_RATE)
        claims = self._stream.latency if all(route) else (self._stream.latency,)
        self.claimed_latency = float(sum(claims))
        """Seconds of input and output latency, by the driver's account."""
        loop.state.timing.buffered = claims[-1]
        if host == ALSA:  # the other host APIs raise their thread's priority unasked
            handle = ctypes.c_void_p(int(sounddevice._ffi.cast("uintptr_t", self._stream._ptr)))
            ctypes.CDLL(sounddevice._libname).PaAlsa_EnableRealtimeScheduling(handle, 1)
        self._stream.start()

    def _explain(self, error: Exception) -> str:
        route, fmt = self._route, self._loop.format
        code = error.args[1] if len(error.args) > 1 else None
        if code == _BAD_RATE:
            own = " and ".join(dict.fromkeys(str(device.sample_rate) for device in route if device))
            return (
                f"the stream is at {fmt.sample_rate} Hz, which {route} refused; the device's own "
                f"rate is {own} Hz, so make the two agree, or choose another from `rtvq devices`"
            )
        if code == _BAD_CHANNELS:
            return f"{route} refused {fmt.channels} channel(s); try another number, or device"
        if code == _UNAVAILABLE:
            return f"{route} is busy or unplugged; close what uses it, or see `rtvq devices`"
        cause = str(error).partition(": ")[2] or error
        return f"cannot open {route} ({cause}); close what uses it, or see `rtvq devices`"

    def check(self) -> None:
        """Raise if the device has stopped. A driver does not always say so: some just go quiet."""
        if self._is_gone():
            raise RtvqError(
                f"{self._route} stopped; reconnect it or restart its sound server, and run again"
            )

    def _is_gone(self) -> bool:
        if self._samples == self._loop.state.samples and time.monotonic() > self._moved + PATIENCE:
            time.sleep(0.5)  # the whole process may just have been resumed
            if self._samples == self._loop.state.samples:
                return True
        if self._samples != self._loop.state.samples:
            self._samples, self._moved = int(self._loop.state.samples), time.monotonic()
        try:
            with self._lock:
                return self._stream is None or not self._stream.active
        except self._sounddevice.PortAudioError:
            return True

    def close(self) -> None:
        """Stop the sound. This returns even if PortAudio waits for a server that has died."""
        with self._lock:
            stream, self._stream = self._stream, None
        if stream is None:
            return
        closer = threading.Thread(target=stream.close, daemon=True)
        closer.start()
        closer.join(PATIENCE / 2)
        if closer.is_alive():  # shutting PortAudio down at exit would hang in the same way
            atexit.unregister(self._sounddevice._exit_handler)
        else:
            _open_streams.discard(self)


@contextlib.contextmanager
def _no_stderr() -> Iterator[None]:
    """ALSA and PortAudio print pages of their own when a device does not open."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # there may be no standard error
            saved = os.dup(2)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield
