"""The target for clscope's own device: native code that the runtime in `native/runtime` runs."""
