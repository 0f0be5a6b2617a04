"""Each target lowers a checked kernel to code that some kind of device can run."""
