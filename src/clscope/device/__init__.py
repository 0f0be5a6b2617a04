"""The OpenCL API, served to one program process."""
