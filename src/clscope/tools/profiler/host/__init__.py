"""The host's side of a profile: from a log of its calls to totals, a timeline and hints."""
