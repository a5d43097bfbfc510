"""Adapters to other libraries. Each is imported when it is first used."""
