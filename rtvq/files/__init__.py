"""The `.rtvq` container, and audio files in and out. It knows nothing of devices."""
