"""The device's connections to the user's program and to the launcher."""
