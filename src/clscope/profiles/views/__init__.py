"""A profile as text, as a Graphviz graph, as a trace and as a web page."""
