"""Figures. Each function gives a `Figure`, which shows itself in a notebook and has `savefig`."""
