"""Runs clang's front end, with a program's build options and the device's features."""
