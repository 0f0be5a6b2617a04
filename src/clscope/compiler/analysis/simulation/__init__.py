"""Proofs about local and private arrays, by running one work-group's index arithmetic."""
