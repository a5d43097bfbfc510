//! The bodies of header messages (section IV.A.2), a module each.

mod attribute;
mod dataspace;
mod datatype;
mod datatype_read;
mod datatype_write;
mod dense_info;
mod external;
mod fill;
mod filters;
mod group_info;
pub(crate) mod index_parameters;
mod layout;
mod link;
#[cfg(test)]
mod tests;

pub use attribute::{Attribute, NewAttribute};
pub use dataspace::Dataspace;
pub use datatype::{
    ByteOrder, Charset, Class, Datatype, EnumMember, Field, Float, Integer, Normalization, Padding,
    ReferenceKind,
};
pub(crate) use dense_info::DenseInfo;
pub use external::ExternalFile;
pub use fill::{FillTime, FillValue};
pub use filters::Filter;
pub(crate) use group_info::GroupInfo;
pub(crate) use layout::narrow_chunk_size;
pub use layout::{Chunking, IndexKind, Layout};
pub use link::{Link, LinkTarget};
