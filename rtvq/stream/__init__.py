"""The real-time loop.

plan.py says what a loop is to be, loop.py builds its memory, and callback.py joins its stages.
live.py runs one on a sound device.
"""
