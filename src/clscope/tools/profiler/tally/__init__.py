"""Forms of a kernel that give no results, but tally what it does: counts, and the ways of warps."""
