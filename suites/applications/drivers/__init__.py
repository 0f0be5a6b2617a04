"""A program for each application, which runs its steps with OpenCL and on a reference.

A driver may run in the application's own environment, where clscope is not installed. So of this
project it imports only `comparison` and `workspace`.
"""
