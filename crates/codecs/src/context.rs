//! What a filter must know about a new dataset to complete its parameters.

/// The dataset that a filter is being set up for.
#[derive(Clone, Debug)]
pub struct ChunkContext<'a> {
    /// The chunk's extent on each axis, in elements.
    pub chunk_shape: &'a [u64],
    /// The stored size of one element.
    pub element_size: usize,
    /// The size of an array element's innermost item, else `element_size`.
    pub base_size: usize,
    /// Present when the elements are plain integers or floats.
    pub number: Option<Number>,
    /// The stored bytes of the fill value, if the dataset defines one.
    pub fill_value: Option<&'a [u8]>,
}

/// How a number is laid out in an element.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub kind: NumberKind,
    pub big_endian: bool,
    pub bit_offset: u16,
    pub precision: u16,
}

/// The classes of number that filters tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Signed,
    Unsigned,
    Float,
}
