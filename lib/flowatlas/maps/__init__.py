"""The web page and figures."""
