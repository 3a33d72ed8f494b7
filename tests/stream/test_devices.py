"""Choosing and opening devices, on stand-ins for the hosts that cannot run here."""

import ctypes
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rtvq
from rtvq.stream.drivers import portaudio, priority
from rtvq.stream.drivers.devices import WASAPI, Device, choose_route
from rtvq.stream.drivers.files import drive
from tests.stream.loops import make_loop

WINDOWS = [
    Device(0, "Microphone (USB)", "MME", 1, 0, 44_100, ("input",)),
    Device(1, "Speakers (Realtek)", "MME", 0, 2, 44_100, ("output",)),
    Device(2, "Microphone (USB)", WASAPI, 1, 0, 44_100, ("input",)),
    Device(3, "Speakers (Realtek)", WASAPI, 0, 2, 48_000, ("output",)),
    Device(4, "Speakers (Realtek) 2", WASAPI, 0, 2, 48_000),
]


def numbers(devices, input, output):
    return [device.number for device in choose_route(devices, {"input": input, "output": output})]


@pytest.mark.parametrize(
    ("input", "output", "expected"),
    [
        (None, None, [2, 3]),
        ("usb", "speakers (realtek)", [2, 3]),
        ("0", None, [0, 1]),
        ("micro", 1, [0, 1]),
        (None, "realtek) 2", [2, 4]),
    ],
)
def test_the_quickest_host_that_has_both_devices_is_chosen(input, output, expected):
    assert numbers(WINDOWS, input, output) == expected


@pytest.mark.parametrize(
    ("devices", "input", "output", "cause"),
    [
        ([], None, None, "there is no input device"),
        (WINDOWS, "guitar", None, "no input device matches 'guitar'"),
        (WINDOWS, 1, None, "no input device matches 1"),
        (WINDOWS, 0, 3, "share a host API"),
        (WINDOWS, None, "speak", "several devices; give a number: 3 for"),
    ],
)
def test_a_wrong_choice_is_explained(devices, input, output, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        numbers(devices, input, output)


class PortAudioError(Exception):
    def __str__(self):
        return self.args[0]


@pytest.fixture
def host(monkeypatch):
    """Stands in for sounddevice on Windows. Its streams open, and never call back."""

    def open_stream(kind, **settings):
        if host.error:
            raise PortAudioError("Error opening _StreamBase: Host error", host.error)
        host.settings = settings
        return types.SimpleNamespace(
            samplerate=host.rate, latency=(0.01, 0.02), active=True, start=int, close=int
        )

    def check(device, channels, dtype, settings, rate):
        if settings["exclusive"]:
            raise PortAudioError("Invalid sample rate", -9997)

    host = types.SimpleNamespace(
        error=None,
        rate=48_000,
        PortAudioError=PortAudioError,
        WasapiSettings=dict,
        _StreamBase=open_stream,
        _ffi=types.SimpleNamespace(cast=lambda _, address: address),
        _exit_handler=int,
        check_input_settings=check,
        check_output_settings=check,
    )
    monkeypatch.setitem(sys.modules, "sounddevice", host)
    monkeypatch.setattr(portaudio, "list_devices", lambda: WINDOWS)
    monkeypatch.setattr(portaudio, "PATIENCE", 0.1)
    return host


def test_the_defaults_suit_wasapi_and_a_device_that_goes_quiet_is_noticed(host):
    with pytest.raises(rtvq.RtvqError, match="stopped; reconnect"), rtvq.Live() as live:
        live.wait(1)
    assert (live.format.sample_rate, live.format.channels) == (48_000, 1)
    assert (host.settings["device"], host.settings["channels"]) == ((2, 3), (1, 2))
    assert (host.settings["blocksize"], host.settings["latency"]) == (0, "low")
    assert host.settings["extra_settings"] == {"auto_convert": True, "exclusive": False}


def test_exclusive_mode_is_asked_of_wasapi(host):
    with rtvq.Live(exclusive=True):
        assert host.settings["extra_settings"] == {"auto_convert": False, "exclusive": True}


def test_a_misspelt_control_is_refused_but_a_subclass_may_add_names(host):
    class Labelled(rtvq.Live):
        pass

    with rtvq.Link(bind="127.0.0.1", port=0) as link:
        for station in (rtvq.Live(), link):
            with pytest.raises(AttributeError, match="volume"):
                station.volume = 3
    Labelled().label = "guitar"


def test_com_is_set_up_on_the_thread_that_opens(host, monkeypatch):
    threads, open_stream = [], host._StreamBase
    ole32 = types.SimpleNamespace(CoInitializeEx=lambda *_: threads.append(threading.get_ident()))
    host._StreamBase = lambda *a, **k: threads.append(threading.get_ident()) or open_stream(*a, **k)
    live = rtvq.Live()
    monkeypatch.setattr(portaudio, "sys", types.SimpleNamespace(platform="win32"))
    monkeypatch.setattr(ctypes, "windll", types.SimpleNamespace(ole32=ole32), raising=False)
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: live.__enter__().__exit__()).result()
    assert len(threads) == 2 and len(set(threads)) == 1


def test_a_desktops_sound_server_gets_48_khz_and_gives_input_1(host, monkeypatch):
    pipewire = Device(0, "pipewire", "ALSA", 64, 64, 44_100, ("input", "output"))
    monkeypatch.setattr(portaudio, "list_devices", lambda: [pipewire])
    host.check_input_settings = host.check_output_settings = lambda *_: None
    live = rtvq.Live(listen="original")
    assert (live.format.sample_rate, live.format.channels) == (48_000, 1)
    assert drive(live._loop, np.tile([0.25, 0.5], (48_000, 1)), 64)[-1].tolist() == [0.25, 0.25]


def test_no_device_plays_a_loop_that_has_no_limiter(host):
    with pytest.raises(rtvq.RtvqError, match="limiter"):
        portaudio.DeviceStream(make_loop(rtvq.Format()), portaudio.find_route(None, None, 1, 1))


def test_the_lack_of_real_time_priority_is_one_line(host, monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(priority, "_may_raise", priority._may_raise.__wrapped__)
    monkeypatch.setattr("os.sched_setscheduler", refuse)
    with rtvq.Live():
        assert [line.count("rtprio") for line in caplog.messages] == [1]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (-9985, "busy or unplugged; close what uses it"),
        (-9997, "is at 48000 Hz.*own rate is 44100 and 48000 Hz"),
        (-9998, "refused 1 and 2 channel"),
        (-9999, r"cannot open .* \(Host error\)"),
    ],
)
def test_a_refusal_is_explained(host, code, cause):
    host.error = code
    with pytest.raises(rtvq.RtvqError, match=cause):
        rtvq.Live().__enter__()


def test_a_nearby_rate_is_refused_and_not_played_at_the_wrong_pitch(host):
    host.rate = 48_400
    with pytest.raises(rtvq.RtvqError, match="is at 48000 Hz"):
        rtvq.Live().__enter__()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: rtvq.Live(capture=False), "no input"),
        (lambda: rtvq.Live(playback=False, receive=True), "nothing to play"),
        (lambda: rtvq.Live().take(), "send=True"),
        (lambda: rtvq.Live().feed(b""), "receive=True"),
        (lambda: rtvq.Live(receive=True).feed(bytes(5)), "whole frames"),
        (lambda: rtvq.Live(receive=True).feed([0.5] * 12), "float64"),
        (lambda: rtvq.Live(receive=True).feed_lost(-1), "0 or more"),
        (lambda: rtvq.Live().wait(1), "`with` block"),
        (lambda: rtvq.Live(period=0).__enter__(), "period"),
        (lambda: rtvq.Live(rtvq.Format(48_000, 2)).__enter__(), "has 1 input channel"),
        (lambda: rtvq.Live(input_channels=[2]).__enter__(), "stream needs 2"),
        (lambda: rtvq.Live(rtvq.Format(), input_channels=[1, 2]), "for a format of 1"),
        (lambda: rtvq.Live(filters=["gain"]), "gain:DB"),
        (lambda: rtvq.Live(sources=[48_000]), "Format"),
        (lambda: rtvq.Live(name="a:b"), "colon"),
    ],
)
def test_mistakes_are_named(host, mistake, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        mistake()
