"""The codec itself: from samples to frames and back. It knows nothing of files or threads."""
