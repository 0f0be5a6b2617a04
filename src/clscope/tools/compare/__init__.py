"""`clscope compare`: runs each launch on two devices, and explains where their outputs differ."""
