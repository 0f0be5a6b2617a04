"""Machine code as text, for the processor that it was built for."""
