use hyperslab_format::message::Padding::{self, Nuls, Spaces, Terminated};
use hyperslab_format::message::{Charset, Class, Datatype};
use proptest::prelude::*;

use crate::{check, convert, seeded};

pub fn string(size: usize, padding: Padding) -> Datatype {
    Datatype { size, class: Class::String { padding, charset: Charset::Ascii } }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_follows_a_terminator(bytes in proptest::collection::vec(prop_oneof![0..3_u8, 0x7f..0x82_u8, any::<u8>()], 1..40)) {
        let mut expected: Vec<_> = bytes.iter().copied().take_while(|&byte| byte != 0).collect();
        expected.resize(bytes.len(), 0);
        prop_assert_eq!(convert(&string(bytes.len(), Terminated), &string(bytes.len(), Nuls), &bytes), expected);
    }
}

#[test]
fn padding_and_size_change() {
    assert_eq!(convert(&string(5, Spaces), &string(4, Nuls), b"a b       "), b"a b\0\0\0\0\0");
    assert_eq!(convert(&string(2, Nuls), &string(3, Spaces), b"a\0bc"), b"a  bc ");
    assert_eq!(convert(&string(3, Nuls), &string(4, Nuls), b"a\0b"), b"a\0b\0");
    assert_eq!(convert(&string(4, Nuls), &string(3, Terminated), b"abcd"), b"abc");
}

#[test]
fn only_cuts_are_refused() {
    assert_eq!(check(&string(4, Nuls), &string(3, Terminated), b"abc\0"), Ok(()));
    assert!(
        check(&string(4, Nuls), &string(3, Nuls), b"abc\0wxyz").unwrap_err().to_string().contains("wxyz")
    );
    assert!(check(&string(3, Nuls), &string(3, Terminated), b"a\0b").is_err());
}
