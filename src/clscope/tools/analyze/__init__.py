"""`clscope analyze`: checks and times a session on several devices."""
