"""What a trial left in its buffers: comparing it with what was expected, and saving it."""
