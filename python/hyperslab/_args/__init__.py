"""Pure functions from Python values to the engine's: indexes, dtypes, values and keywords."""
