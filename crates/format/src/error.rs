//! Why a structure could not be read or changed. Callers add the file and the object.

use crate::Address;

/// The result of reading or changing a structure.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure in the format layer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bytes break the specification.
    #[error("damaged {structure}{}: {cause}", place(*.address))]
    Damaged { structure: &'static str, address: Option<Address>, cause: String },
    /// A valid file that uses something unknown here, or passes one of the [`limits`](crate::limits).
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A request that the format cannot express. Nothing was written.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    #[cold]
    pub fn damaged(
        structure: &'static str,
        address: impl Into<Option<Address>>,
        cause: impl Into<String>,
    ) -> Self {
        Self::Damaged { structure, address: address.into(), cause: cause.into() }
    }
}

fn place(address: Option<Address>) -> String {
    address.map(|address| format!(" at {address}")).unwrap_or_default()
}
