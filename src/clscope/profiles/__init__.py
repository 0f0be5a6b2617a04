"""Profiles as data, and their views. `profile`, `gmon` and `report` share them."""
