"""Imitations of h5py's low-level objects."""
