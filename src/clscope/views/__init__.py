"""Ways to show findings and profiles."""
