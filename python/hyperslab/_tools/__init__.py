"""Tools that say why a file is slow, and fix it."""
