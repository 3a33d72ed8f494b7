"""Loops with no device."""

import dataclasses

import numpy as np

from rtvq.filters.chain import as_filters
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending


def make_loop(fmt, effort="default", filters=(), inputs=None, outbox=False, **settings):
    """Through the codec. `settings` are fields of the plan, or the loop's controls."""
    fields = {f.name: settings.pop(f.name) for f in dataclasses.fields(Plan) if f.name in settings}
    sending = Sending(fmt, effort, as_filters(filters), inputs, outbox=outbox)
    plan = Plan(fmt.sample_rate, tuple(range(fmt.channels)), sending)
    loop = Loop(dataclasses.replace(plan, **fields))
    for name, value in settings.items():
        setattr(loop, name, value)
    return loop


def player(*formats, rate=48_000, outputs=(0,), **fields):
    """A loop with no input, and a feed for each format."""
    return Loop(Plan(rate, outputs, feeds=formats, **fields))


def play(loop, samples, block=64):
    return drive(loop, np.zeros((samples, loop.input_width or 1)), block)
