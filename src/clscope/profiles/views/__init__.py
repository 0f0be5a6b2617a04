"""A profile as text and as a Graphviz graph. Its page is in views/html."""
