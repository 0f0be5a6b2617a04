"""A program for each application, which runs its steps with OpenCL and on a reference.

The driver of an application that pip installs runs in an environment without clscope. So of this
project it imports only `comparison` and `workspace`.
"""
