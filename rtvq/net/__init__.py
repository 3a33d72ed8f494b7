"""The network link, as docs/protocol.md defines it. Nothing here knows of sound devices.

Audio takes the compiled way, through sending.py and receiving.py. Handshakes, rosters and
presets are Python, in host.py and guest.py.

A *parcel* is one player's frames in a packet, and a *bundle* is several that a host passes on. A
*card* describes a player, and a *tag* is the byte by which parcels name that player.
"""
