"""What Oclgrind's mode does inside the device process."""
