"""The sizes that the format fixes. docs/format.md defines what they mean."""

FRAME = 32  # samples
DIMENSION = 4  # samples in a vector
VECTORS = FRAME // DIMENSION

ORDER = 16  # cepstral coefficients, and poles
GRID = 32  # frequencies at which a spectrum is sampled
TAPS = 128  # of the long predictor, at lags from ORDER on

MAX_DEPTH = 24  # bits in a vector's code
MAX_STAGES = 4
MAX_WIDTH = 8  # bits that one stage takes from a code, its sign among them
LISTED_DEPTH = MAX_WIDTH  # up to here, the encoder scans the codewords themselves
STORED_DEPTH = 12  # and up to here, coders expand them in advance
MAX_ENTRIES = 4096  # in all the codebooks of a preset

SYMBOL_BITS = 3
GAIN_BITS = 7
CEILING_BITS = 6
ENVELOPE_BITS = 4
RESTART_BITS = 3
PAIRING_BITS = 5
ENVELOPES = 1 << ENVELOPE_BITS  # the first is flat
RESTARTS = 1 << RESTART_BITS  # the first is no restart

MIN_CHANNEL_BYTES, MAX_CHANNEL_BYTES = 4, 24  # in a frame
DEFAULT_CHANNEL_BYTES = 12
MAX_CHANNELS = 64
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 8_000, 192_000
