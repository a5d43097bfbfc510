//! Errors, grouped by what the caller does next.

use std::{fmt, io};

use hyperslab_storage::{Changed, EarlierFailure};

pub type Result<T> = std::result::Result<T, Error>;

/// An error of the program that embeds the engine, passed through unchanged.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug)]
pub enum ErrorKind {
    /// No such link or attribute.
    NotFound,
    /// The file is not HDF5, is cut short or breaks the format.
    Damaged,
    /// The file is valid but uses something that we do not handle, or passes a limit.
    Unsupported,
    MissingFilter,
    /// A writer has changed what was being read.
    Changed,
    /// An index lies outside the dataset.
    OutOfRange,
    /// An argument has a value that cannot work, or the file is closed.
    Invalid,
    /// The object or its elements are of the wrong kind for the operation.
    WrongType,
    /// A number is too large for its type.
    Overflow,
    /// The call does not go with a transaction that is open, or with the file's dimension scales.
    Conflict,
    ReadOnly,
    OutOfMemory,
    Io(io::Error),
    Host(HostError),
    HostRefusal(HostError),
}

/// A failure, with the file and the object in which it happened.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<String>,
    is_consequence: bool,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), place: None, is_consequence: false }))
    }

    pub fn host(error: impl Into<HostError>) -> Self {
        let error = error.into();
        let message = error.to_string();
        Self::new(ErrorKind::Host(error), message)
    }

    /// A refusal by the host's own code, which is to be told with our message: the cause and its place.
    pub fn host_refusal(error: impl Into<HostError>, cause: String) -> Self {
        Self::new(ErrorKind::HostRefusal(error.into()), cause)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn wrong_type(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::WrongType, message)
    }

    pub fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn changed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Changed, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn io(kind: io::ErrorKind, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Io(kind.into()), message)
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The message without the file and the object.
    pub fn cause(&self) -> &str {
        &self.0.message
    }

    pub fn into_kind(self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a name or a file that was looked for is absent.
    pub fn is_absence(&self) -> bool {
        match self.kind() {
            ErrorKind::Io(error) => error.kind() == io::ErrorKind::NotFound,
            kind => matches!(kind, ErrorKind::NotFound),
        }
    }

    pub fn is_out_of_memory(&self) -> bool {
        matches!(self.kind(), ErrorKind::OutOfMemory)
    }

    pub(crate) fn is_change(&self) -> bool {
        matches!(self.kind(), ErrorKind::Changed)
    }

    /// Whether this is only a refusal to write after another failure.
    pub(crate) fn is_consequence(&self) -> bool {
        self.0.is_consequence
    }

    /// Says what was being done, in front of the message and of the place, if it has one.
    #[must_use]
    pub fn during(mut self, step: impl fmt::Display) -> Self {
        self.0.message = format!("{step}: {self}");
        self.0.place = None;
        self
    }

    /// Names the chunk, in a report of damage.
    #[must_use]
    pub(crate) fn in_chunk(self, origin: &[u64]) -> Self {
        match self.kind() {
            ErrorKind::Damaged => self.during(format_args!("the chunk that starts at {origin:?}")),
            _ => self,
        }
    }

    /// Names the file and the object, unless an inner call has.
    #[must_use]
    pub fn at(mut self, file: &str, object: Option<&[u8]>) -> Self {
        self.0.place.get_or_insert_with(|| match object {
            Some(path) => format!("{file}:{}", String::from_utf8_lossy(path)),
            None => file.to_owned(),
        });
        self
    }
}

/// A name from a file, fit for a message.
pub(crate) fn quoted(name: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(name))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some(place) => write!(f, "{place}: {}", self.0.message),
            None => f.write_str(&self.0.message),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // The lower layers carry our errors inside I/O errors.
        error.downcast::<Self>().unwrap_or_else(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                return Self::damaged(error.to_string());
            }
            if error.kind() == io::ErrorKind::OutOfMemory && error.raw_os_error().is_none() {
                return Self::new(ErrorKind::OutOfMemory, error.to_string());
            }
            if Changed::is_behind(&error) {
                return Self::new(ErrorKind::Changed, error.to_string());
            }
            let text = error.to_string();
            let (cause, rest) = text.split_once(" (os error").unwrap_or((&text, ""));
            let message = format!("{cause}{}", rest.split_once(')').map_or("", |(_, advice)| advice));
            let earlier = EarlierFailure::behind(&error).map(EarlierFailure::raw_os_error);
            let cause = earlier.flatten().map_or(error, io::Error::from_raw_os_error);
            let mut failure = Self::new(ErrorKind::Io(cause), message);
            failure.0.is_consequence = earlier.is_some();
            failure
        })
    }
}

impl From<Error> for hyperslab_format::Error {
    fn from(error: Error) -> Self {
        Self::Io(io::Error::other(error))
    }
}

impl From<hyperslab_format::Error> for Error {
    fn from(error: hyperslab_format::Error) -> Self {
        use hyperslab_format::Error as Format;
        match error {
            Format::Io(error) => error.into(),
            Format::Damaged { .. } => Self::damaged(error.to_string()),
            Format::Unsupported(_) => Self::unsupported(error.to_string()),
            Format::Invalid(_) => Self::invalid(error.to_string()),
        }
    }
}

impl From<hyperslab_codecs::Error> for Error {
    fn from(error: hyperslab_codecs::Error) -> Self {
        use hyperslab_codecs::Error as Codec;
        match error {
            Codec::Io(error) => error.into(),
            Codec::Damaged { .. } => Self::damaged(error.to_string()),
            Codec::Unsupported { .. } => Self::new(ErrorKind::MissingFilter, error.to_string()),
            Codec::Refused { .. } => Self::invalid(error.to_string()),
        }
    }
}

impl From<hyperslab_convert::Error> for Error {
    fn from(error: hyperslab_convert::Error) -> Self {
        match error {
            hyperslab_convert::Error::Impossible(_) => Self::wrong_type(error.to_string()),
            _ => Self::invalid(error.to_string()),
        }
    }
}
