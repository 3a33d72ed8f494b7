"""The protocol's numbers. Importing them loads no Numba."""

VERSION = 1
DEFAULT_PORT = 47_470
MOST_PLAYERS = 16
MOST_NAME_BYTES = 32

MOST_DATAGRAM = 1152  # bytes; with the headers of UDP and IPv6, 1,200
RTP_HEAD, SEAL_BYTES = 12, 16  # before the payload; and after it, SRTP's authentication tag
RTP_FIRST_BYTE = 0x80  # version 2, with no padding or extension
MOST_PAYLOAD = MOST_DATAGRAM - RTP_HEAD - SEAL_BYTES
BUNDLE_HEAD = 6  # bytes before each parcel that a host passes on: its length and its timestamp
MOST_PARCEL = MOST_PAYLOAD - BUNDLE_HEAD
PARCEL_HEAD = 2  # bytes: the player's tag, then the mode and the count of frames
MOST_FRAME_BYTES = MOST_PARCEL - PARCEL_HEAD
COUNT_BITS = 6  # the count of frames has the low bits of its byte, and the mode the rest
MOST_FRAMES = (1 << COUNT_BITS) - 1
MOST_COPIES = 2
PAIRED = 3  # the lower modes are counts of copies; this has the most, and two packets go as one

OWN, FORWARDED, CONTROL = range(3)
"""A connection's lanes each way. Each is an RTP stream, which one thread sends."""

CHANNEL_BYTES = 11
"""In a frame, by default: with two copies, a stereo player then takes under 1.2 Mbit/s."""

MOST_BUFFER = 0.5  # seconds
