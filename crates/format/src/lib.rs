//! The structures of the HDF5 file format.
