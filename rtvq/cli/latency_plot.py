"""The picture that `rtvq latency --plot` draws."""

import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from rtvq.measure.latency import Report

SIZE = (11, 5.5)  # inches
_LEGEND: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.15), "ncols": 2}


def draw(figure: "Figure", report: "Report") -> None:
    budget, histogram = figure.subplots(1, 2)
    _draw_budget(budget, report)
    _draw_histogram(histogram, report)
    figure.suptitle(f"rtvq: {report.title}")
    colour = "tab:green" if report.is_safe else "tab:red"
    troubles = f"{report.device.troubles}. " if report.device else ""
    verdict = textwrap.fill(troubles + report.advice, 110)
    figure.supxlabel(verdict, color=colour, weight="bold", fontsize="medium")


def _draw_budget(axes: "Axes", report: "Report") -> None:
    if device := report.device:
        rows = {
            "driver's claim": (device.claimed_samples, 0),
            "measured, no codec": (report.device_round_trip, 0),
            "measured, with codec": (report.device_round_trip, report.loop_delay),
        }
        base, title = "device and driver", "Round trip"
    else:
        rows = {
            f"period {trial.timing.period}": (trial.timing.period, trial.delay_samples)
            for trial in report.trials
        }
        base, title = "filling one period", "Delay, before a device's own"
    scale = 1000 / report.sample_rate
    outside, added = ([scale * row[part] for row in rows.values()] for part in (0, 1))
    axes.barh(list(rows), outside, color="silver", label=base)
    bars = axes.barh(list(rows), added, left=outside, color="tab:blue", label="added by rtvq")
    axes.bar_label(bars, [f"{a:.0f} + {b} samples" for a, b in rows.values()], padding=4)
    longest = max(map(sum, rows.values())) * scale
    axes.set(title=title, xlabel="ms", xlim=(0, 1.45 * longest or 1))
    axes.invert_yaxis()
    axes.legend(**_LEGEND)


def _draw_histogram(axes: "Axes", report: "Report") -> None:
    timing = report.device.timing if report.device else report.trial.timing
    low, high, counts = zip(*timing.histogram, strict=True)
    axes.bar(low, counts, [b - a for a, b in zip(low, high, strict=True)], align="edge", log=True)
    marks = (
        ("median", timing.median_us, "black", ":"),
        ("99.9%", timing.p999_us, "black", "--"),
        ("worst", timing.worst_us, "tab:orange", "--"),
        ("deadline", timing.deadline_us, "tab:red", "-"),
    )
    for name, time, colour, style in marks:
        axes.axvline(time, color=colour, linestyle=style, label=f"{name}: {time:.0f} µs")
    where = "on the device" if report.device else "through the file driver"
    axes.set(xscale="log", xlabel="µs", ylabel="callbacks")
    axes.set_title(f"Time for {timing.period} samples, {where}")
    axes.legend(**_LEGEND)
