"""A small EJB-style container on ordinary threads."""
