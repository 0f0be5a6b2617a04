"""The subset of OpenCL C that the fuzzer writes: its types, its syntax tree and its text."""
