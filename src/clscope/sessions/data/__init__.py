"""The contents of a session's buffers: their types, their files, and comparing them."""
