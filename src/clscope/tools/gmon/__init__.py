"""Reads the gmon.out files of a program built with -pg into a profile."""
