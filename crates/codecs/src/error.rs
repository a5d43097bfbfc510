//! Why a filter failed. Callers add the file, the dataset and the chunk.

/// The result of running a filter.
pub type Result<T> = std::result::Result<T, Error>;

/// A filter's failure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The stored bytes or parameters are not what the filter writes.
    #[error("damaged {filter} data: {cause}")]
    Damaged { filter: &'static str, cause: String },
    /// A valid variant that is not built in. Another decoder may handle it.
    #[error("{filter} with {feature} is not built in")]
    Unsupported { filter: &'static str, feature: String },
    /// The filter cannot encode these values or with these parameters.
    #[error("{filter} cannot encode this: {cause}")]
    Refused { filter: &'static str, cause: String },
    /// Fetching part of a stored chunk failed, or memory ran out.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn damaged(filter: &'static str, cause: impl Into<String>) -> Self {
        Self::Damaged { filter, cause: cause.into() }
    }

    pub(crate) fn cut_short(filter: &'static str) -> Self {
        Self::damaged(filter, "the chunk is cut short")
    }

    pub(crate) fn unsupported(filter: &'static str, feature: impl Into<String>) -> Self {
        Self::Unsupported { filter, feature: feature.into() }
    }

    pub(crate) fn refused(filter: &'static str, cause: impl Into<String>) -> Self {
        Self::Refused { filter, cause: cause.into() }
    }
}
