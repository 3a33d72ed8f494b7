"""Runs the loop on a sound device. Every use of sounddevice, and of its private names, is here."""

import atexit
import contextlib
import ctypes
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rtvq.errors import RtvqError
from rtvq.stream.drivers.devices import (
    ALSA,
    DIRECTIONS,
    JACK,
    WASAPI,
    Device,
    DeviceName,
    Direction,
    Route,
    check_period,
    choose_route,
)
from rtvq.stream.drivers.priority import lacks_real_time

if TYPE_CHECKING:  # listing devices does not wait for Numba
    from rtvq.stream.drivers.driven import Driven

PATIENCE = 5.0  # seconds without a callback, or an answer, after which a device counts as gone
POLL = 0.005  # seconds between two looks by a thread that waits for the audio
USUAL_RATE = 48_000
BELIEVABLE = 1.0  # seconds of latency; beside some JACK clients, PortAudio claims a day

_BAD_CHANNELS, _BAD_RATE, _UNAVAILABLE = -9998, -9997, -9985  # PaErrorCode
_MOST_NAME_BYTES = 63  # of a JACK client

_open_streams: set["DeviceStream"] = set()
"""Keeps a loop's memory from being freed, and then played, while PortAudio may still call it."""

_client_names: list[bytes] = []  # PortAudio keeps the pointer
_exiting = threading.Event()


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


def _close_all(sounddevice: Any) -> None:
    """PortAudio hangs or aborts if it is shut down under a stream that is running or closing."""
    _exiting.set()
    with contextlib.suppress(ValueError):  # off the main thread
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    for stream in list(_open_streams):
        stream.close()
    if _open_streams:  # one waits for a server that has died, or that is slow to answer
        atexit.unregister(sounddevice._exit_handler)
        # The server may still call, so neither the library nor a loop may go with Python.
        ctypes.CDLL(sounddevice._libname)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(set(_open_streams)))


def is_in_use() -> bool:
    return bool(_open_streams)


def name_client(name: str) -> None:
    """Be this to a JACK server. PortAudio is one client, for all the streams of a process."""
    encoded = name.encode(errors="replace")
    if not 0 < len(encoded) <= _MOST_NAME_BYTES or ":" in name or not name.isprintable():
        raise RtvqError(
            f"a name must be 1 to {_MOST_NAME_BYTES} bytes of text with no colon, not {name!r}"
        )
    sounddevice = _sounddevice()
    if encoded in _client_names[-1:] or not any(d.host == JACK for d in list_devices()):
        return
    if _open_streams:
        raise RtvqError(f"JACK cannot rename this program to {name!r} while a stream is open")
    _client_names.append(encoded)
    sounddevice._terminate()
    ctypes.CDLL(sounddevice._libname).PaJack_SetClientName(ctypes.c_char_p(encoded))
    sounddevice._initialize()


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


def find_route(
    input: DeviceName, output: DeviceName, capture: bool, playback: bool, name: str | None = None
) -> Route:
    """The name comes first, since taking one renumbers the devices."""
    if name is not None:
        name_client(name)
    names: dict[Direction, DeviceName] = {"input": input} if capture else {}
    return choose_route(list_devices(), names | ({"output": output} if playback else {}))


def choose_rate(route: Route, wanted: int = USUAL_RATE, exclusive: bool = False) -> int:
    """`wanted` if the devices take it, or else 48 kHz if they take that, or else their own."""
    sounddevice = _sounddevice()
    checks = sounddevice.check_input_settings, sounddevice.check_output_settings
    settings = _host_settings(route, exclusive)
    for rate in dict.fromkeys((wanted, USUAL_RATE)):
        with contextlib.suppress(sounddevice.PortAudioError), _no_stderr():
            for check, way, device in zip(checks, DIRECTIONS, route, strict=True):
                if device and rate != device.sample_rate:
                    channels = min(device.channels(way), 2)
                    check(device.number, channels, "float32", settings, rate)
            return rate
    return route.main.sample_rate


def _host_settings(route: Route, exclusive: bool) -> Any:
    if route.main.host == WASAPI:  # unless it may convert, it takes only the system mixer's format
        return _sounddevice().WasapiSettings(exclusive=exclusive, auto_convert=not exclusive)
    if exclusive:
        raise RtvqError(f"exclusive mode is WASAPI's, and {route} is on {route.main.host}")
    return None


class DeviceStream:
    """A loop that is running on a device, from when this is made until `close`.

    A thread of its own opens and closes the stream. No Ctrl-C can then leave either half done,
    and on Windows that one thread has COM.
    """

    def __init__(
        self, loop: "Driven", route: Route, period: int | None = None, exclusive: bool = False
    ) -> None:
        self._sounddevice, self._loop, self._route = _sounddevice(), loop, route
        self._check(period)
        self.latencies = 0.0, 0.0
        """Seconds in and out by the driver's account, or 0 where that is absurd."""
        self._stream: Any = None
        self._error: BaseException | None = None
        self._lock = threading.Lock()  # so that no thread asks about a stream that is closing
        self._opened, self._closing = threading.Event(), threading.Event()
        settings = _host_settings(route, exclusive)
        self._owner = threading.Thread(target=self._own, args=(period, settings), daemon=True)
        try:
            atexit.unregister(_close_all)
            atexit.register(_close_all, self._sounddevice)  # so it runs before sounddevice's own
            _open_streams.add(self)
            self._owner.start()
            self._opened.wait()
            if isinstance(self._error, self._sounddevice.PortAudioError):
                raise RtvqError(self._explain(self._error)) from self._error
            if self._error:
                raise self._error
        except BaseException:
            self.close()
            raise
        self._samples, self._moved = 0, time.monotonic()
        if advice := lacks_real_time():
            logging.getLogger("rtvq").warning("rtvq: %s", advice)

    def _check(self, period: int | None) -> None:
        loop, route = self._loop, self._route
        for direction, device, wanted in zip(DIRECTIONS, route, self._widths, strict=True):
            if device and device.channels(direction) < wanted:
                raise RtvqError(
                    f"{device} has {device.channels(direction)} {direction} channel(s), and the "
                    f"stream needs {wanted}; use fewer, or another device"
                )
        if route.output and not loop.is_guarded:
            raise RtvqError("a loop without a limiter cannot play on a device")
        if period is not None and route.main.host == JACK:
            raise RtvqError("a JACK server sets the period itself; change it with jack_bufsize")
        check_period(period)

    @property
    def _widths(self) -> tuple[int, int]:
        return self._loop.input_width, self._loop.output_width

    def _own(self, period: int | None, settings: Any) -> None:
        try:
            if sys.platform == "win32":
                ctypes.windll.ole32.CoInitializeEx(None, 2)  # as PortAudio does: one thread's own
            if _exiting.is_set():
                raise SystemExit
            with _no_stderr():
                self._open(period, settings)
        except BaseException as error:
            self._error = error
        self._opened.set()
        self._closing.wait()
        with self._lock:
            stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()
        _open_streams.discard(self)

    def _open(self, period: int | None, settings: Any) -> None:
        sounddevice, loop, route = self._sounddevice, self._loop, self._route
        self._stream = sounddevice._StreamBase(
            "duplex" if all(route) else "input" if route.input else "output",
            samplerate=loop.sample_rate,
            blocksize=period or 0,  # a size that the host did not choose can add a period of delay
            device=tuple((device or route.main).number for device in route),
            channels=self._widths,
            dtype="float32",
            latency=period / loop.sample_rate if period else "low",
            extra_settings=settings,
            callback=loop.callback,
            userdata=sounddevice._ffi.cast("void *", loop.address),
            wrap_callback=None,
        )
        if abs(self._stream.samplerate / loop.sample_rate - 1) > 1e-3:  # ALSA may settle nearby
            raise sounddevice.PortAudioError("", _BAD_RATE)
        claims = self._stream.latency if all(route) else (self._stream.latency,) * 2
        inward, outward = (
            claim if device and 0 <= claim <= BELIEVABLE else 0.0
            for claim, device in zip(claims, route, strict=True)
        )
        self.latencies = inward, outward
        loop.prepare(outward or inward)
        if route.main.host == ALSA:  # the other host APIs raise their thread's priority unasked
            handle = ctypes.c_void_p(int(sounddevice._ffi.cast("uintptr_t", self._stream._ptr)))
            ctypes.CDLL(sounddevice._libname).PaAlsa_EnableRealtimeScheduling(handle, 1)
        self._stream.start()

    def _explain(self, error: Exception) -> str:
        route, rate = self._route, self._loop.sample_rate
        code = error.args[1] if len(error.args) > 1 else None
        if code == _BAD_RATE:
            own = " and ".join(dict.fromkeys(str(device.sample_rate) for device in route if device))
            return (
                f"the stream is at {rate} Hz, which {route} refused; the device's own "
                f"rate is {own} Hz, so make the two agree, or choose another from `rtvq devices`"
            )
        if code == _BAD_CHANNELS:
            counts = " and ".join(
                str(n) for n, used in zip(self._widths, route, strict=True) if used
            )
            return f"{route} refused {counts} channel(s); try another number, or device"
        if code == _UNAVAILABLE:
            return f"{route} is busy or unplugged; close what uses it, or see `rtvq devices`"
        cause = str(error).partition(": ")[2] or error
        return f"cannot open {route} ({cause}); close what uses it, or see `rtvq devices`"

    def check(self) -> None:
        """Raise if the device has stopped. A driver does not always say so: some just go quiet."""
        if self._is_gone():
            if _exiting.is_set():  # this is a daemon thread, and the program is ending
                raise SystemExit
            raise RtvqError(
                f"{self._route} stopped; reconnect it or restart its sound server, and run again"
            )

    def _is_gone(self) -> bool:
        if self._samples == self._loop.samples and time.monotonic() > self._moved + PATIENCE:
            time.sleep(0.5)  # the whole process may just have been resumed
            if self._samples == self._loop.samples:
                return True
        if self._samples != self._loop.samples:
            self._samples, self._moved = self._loop.samples, time.monotonic()
        try:
            with self._lock:
                return self._stream is None or not self._stream.active
        except self._sounddevice.PortAudioError:
            return True

    def close(self) -> None:
        """Stop the sound. This returns even if PortAudio waits for a server that has died."""
        self._closing.set()
        if self._owner.is_alive():
            self._owner.join(PATIENCE / 2)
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
