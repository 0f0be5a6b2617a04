"""Views of findings (text, SARIF and HTML), and the layout helpers that other views share."""
