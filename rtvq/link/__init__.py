"""Playing together: the network joined to a loop and a sound device, and its recorder."""
