"""The contents of a session's buffers: their types, and the values and files that fill them."""
