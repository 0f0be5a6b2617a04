"""`clscope capture`: saves a program's launches as sessions."""
