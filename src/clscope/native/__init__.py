"""C sources, and the descriptions that C and Python share."""
