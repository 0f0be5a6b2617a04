"""Says what to check, in the neutral operations of `ir.operations`. A target says how it runs."""
