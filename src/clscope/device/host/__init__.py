"""The check of the host's side: the order of commands, and what the host does to their memory."""
