//! The kinds of header message (section IV.A.2) and of object.

/// A header message's type number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageKind(pub u16);

impl MessageKind {
    pub const NIL: Self = Self(0x00);
    pub const DATASPACE: Self = Self(0x01);
    pub const LINK_INFO: Self = Self(0x02);
    pub const DATATYPE: Self = Self(0x03);
    pub const OLD_FILL_VALUE: Self = Self(0x04);
    pub const FILL_VALUE: Self = Self(0x05);
    pub const LINK: Self = Self(0x06);
    pub const EXTERNAL_FILES: Self = Self(0x07);
    pub const LAYOUT: Self = Self(0x08);
    pub const GROUP_INFO: Self = Self(0x0a);
    pub const FILTERS: Self = Self(0x0b);
    pub const ATTRIBUTE: Self = Self(0x0c);
    pub const COMMENT: Self = Self(0x0d);
    pub const SHARED_TABLE: Self = Self(0x0f);
    pub const CONTINUATION: Self = Self(0x10);
    pub const SYMBOL_TABLE: Self = Self(0x11);
    pub const ATTRIBUTE_INFO: Self = Self(0x15);
    pub const LINK_COUNT: Self = Self(0x16);
    pub const CACHE_IMAGE: Self = Self(0x18);

    /// Whether the specification defines this kind. Number 9 is only for libhdf5's own tests.
    pub fn is_known(self) -> bool {
        self.0 <= Self::CACHE_IMAGE.0 && self.0 != 9
    }
}

/// What an object header describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Group,
    Dataset,
    Datatype,
}
