"""`clscope profile`: samples, exact counts and a model of a GPU."""
