"""A differential fuzzer for clscope's compiler: see docs/suites.md."""
