"""Network audio systems, measured from JACK port to JACK port in a network namespace."""
