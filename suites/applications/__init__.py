"""Real applications, from their own packages, each compared with a reference."""
