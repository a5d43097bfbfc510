"""The high-level classes: hyperslab's own, with what libraries expect of h5py's."""
