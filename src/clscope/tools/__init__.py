"""One package for each tool. The core imports none of them: see `device.plugin`."""
