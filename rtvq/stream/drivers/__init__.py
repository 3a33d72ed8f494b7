"""What calls the callback: a sound device, an array, or a simulated clock."""
