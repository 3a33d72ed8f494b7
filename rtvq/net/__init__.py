"""The network link, as docs/protocol.md defines it. Nothing here knows of sound devices.

Audio takes the compiled way, through sending.py and switchboard.py. Handshakes, rosters and
presets are Python, in host.py and guest.py.
"""
