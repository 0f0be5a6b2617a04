"""Pages that are one file each, and work from file:// with no network."""
