//! Numbers. Machine types have vectorised loops; every other layout goes through an exact [`Value`](value::Value).

mod bits;
mod cast;
mod float;
mod layout;
mod machine;
mod value;

pub(crate) use cast::Cast;
pub(crate) use layout::Number;
