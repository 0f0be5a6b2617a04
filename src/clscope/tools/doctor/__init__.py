"""`clscope doctor`: tests an installation."""
