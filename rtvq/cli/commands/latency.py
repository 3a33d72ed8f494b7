"""Measure the round trip, and the time that each callback takes.

With --input or --output, it plays quiet bursts of noise, which must reach the input through a
cable or the air. With neither it plays nothing, and measures the loop alone. With --host, it
measures the way to a link's host and back, and opens no sound device.
"""

import argparse
import contextlib
import json
from typing import TYPE_CHECKING

from rtvq.cli import latency_plot, options, sound
from rtvq.errors import RtvqError
from rtvq.net.limits import CHANNEL_BYTES

if TYPE_CHECKING:
    from rtvq.measure.deadlines import Timing
    from rtvq.measure.latency import DeviceReport, Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sound.add_device_options(parser, "input", "output")
    parser.add_argument(
        "--host",
        metavar="HOST:PORT",
        help="a link's host or relay to go through, at the link's default bit rate",
    )
    parser.add_argument("--key", metavar="HEX", help="that host's (default: RTVQ_KEY)")
    sound.add_shape_options(parser, "2, if the devices have them")
    options.add_codec_options(parser)
    parser.add_argument(
        "--repeats", type=int, default=5, metavar="N", help="bursts each way (default: %(default)s)"
    )
    parser.add_argument(
        "--seconds",
        type=options.number,
        default=4.0,
        metavar="N",
        help="of audio in each timing run; --host makes none (default: %(default)g)",
    )
    parser.add_argument("--json", action="store_true", help="print everything as one JSON object")
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the delay budget and the timing histogram"
    )
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.analysis.plotting import saved_figure
    from rtvq.stream.drivers.portaudio import USUAL_RATE, choose_rate, find_route

    if args.host is not None:
        return _through_host(args)
    route, rate, channels = None, USUAL_RATE, 2
    if args.input is not None or args.output is not None:
        route = find_route(args.input, args.output, True, True)
        assert route.input is not None
        rate = choose_rate(route, exclusive=args.exclusive)
        channels = min(2, route.input.inputs, route.main.outputs)
    fmt = options.format_from(
        args,
        rate if args.rate is None else args.rate,
        channels if args.channels is None else args.channels,
    )
    plot = args.plot and saved_figure(args.plot, latency_plot.SIZE, args.force)
    with plot or contextlib.nullcontext() as figure:
        from rtvq.measure.latency import measure

        report = measure(
            fmt, args.effort, route, args.period, args.repeats, args.seconds, args.exclusive
        )
        if figure:
            latency_plot.draw(figure, report)
    if args.json:
        print(json.dumps(report.as_dict()))
    else:
        _print(report)
    return 0


def _through_host(args: argparse.Namespace) -> int:
    from rtvq.stream.drivers.portaudio import USUAL_RATE

    if args.input is not None or args.output is not None or args.exclusive or args.plot:
        raise RtvqError("--host takes no device and draws no plot; measure the devices apart")
    channels = 2 if args.channels is None else args.channels
    fmt = options.format_from(
        args, USUAL_RATE if args.rate is None else args.rate, channels, CHANNEL_BYTES
    )

    from rtvq.measure.echo import measure_echo
    from rtvq.measure.latency import USUAL_PERIOD

    period = USUAL_PERIOD if args.period is None else args.period
    echo = measure_echo(args.host, args.key, fmt, args.effort, period, args.repeats)
    trip, figures = echo.trip, echo.figures
    if args.json:
        report = {"round_trip_samples": trip.median, "repeats": trip.repeats, "period": period}
        kept = {
            name: getattr(figures, name) for name in ("network_ms", "buffer_ms", "lost", "late")
        }
        print(json.dumps(report | {"sample_rate": fmt.sample_rate} | kept))
        return 0
    print(
        f"Round trip through {args.host}, at a period of {period} samples and with no devices:",
        f"  sound    {1000 * trip.median / fmt.sample_rate:7.2f} ms   {trip.median} samples; "
        f"{min(trip.repeats)} to {max(trip.repeats)} over {len(trip.repeats)} repeats",
        f"  network  {figures.network_ms:7.2f} ms",
        f"  buffer   {figures.buffer_ms:7.2f} ms   {figures.lost} lost, {figures.late} late",
        sep="\n",
    )
    return 0


def _print(report: "Report") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    print(f"{report.title}\n")
    if report.device:
        _print_device(report.device, report.sample_rate)
    else:
        print("No device was named, so nothing was played: this is the loop alone.\n")

    heads = "Period", "Delay", "Deadline", "Median", "99%", "99.9%", "Worst", "99.9% load"
    table = Table("Input", *(Column(head, justify="right") for head in heads), box=None)
    table.pad_edge = False
    if report.device:
        table.add_row("device", *_cells(report.device.timing, report.loop_delay))
    for trial in report.trials:
        table.add_row(trial.signal, *_cells(trial.timing, trial.delay_samples))
    print("Each callback (period and the loop's delay in samples; its work in microseconds):")
    Console().print(table)
    print(f"\n{report.advice}")


def _print_device(device: "DeviceReport", rate: int) -> None:
    print(f'Round trip from "{device.output}" to "{device.input}" ({device.host}):')
    for name, trip in (("without the codec", device.direct), ("with the codec", device.coded)):
        print(
            f"  {name:<19}{trip.median:>6} samples {1000 * trip.median / rate:7.2f} ms   "
            f"{min(trip.repeats)} to {max(trip.repeats)} over {len(trip.repeats)} repeats"
        )
    claimed = device.claimed_samples
    print(f"  the driver claims  {claimed:>6.0f} samples {1000 * claimed / rate:7.2f} ms")
    print(f"  {device.troubles}\n")


def _cells(timing: "Timing", delay: int) -> list[str]:
    times = timing.deadline_us, timing.median_us, timing.p99_us, timing.p999_us, timing.worst_us
    load = timing.p999_us / timing.deadline_us
    return [str(timing.period), str(delay), *(f"{time:.0f}" for time in times), f"{load:.1%}"]
