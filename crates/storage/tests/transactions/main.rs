//! Transactions, recovery and live readers, on a toy format that shares HDF5's first nine bytes.
#![allow(clippy::unwrap_used, clippy::panic)]

mod costs;
mod crashes;
mod damage;
mod faults;
#[cfg(unix)]
mod fork;
mod model;
mod new_files;
mod seal;
mod space;
mod threads;
mod toy;
mod waiting;
