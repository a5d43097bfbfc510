//! Translates between the names of codecs and filter pipelines.

use std::ops::RangeInclusive;

use hyperslab_codecs::id::{
    BITSHUFFLE, BLOSC, BLOSC2, BZIP2, DEFLATE, FLETCHER32, LZ4, LZF, LZO, NBIT, SCALE_OFFSET, SHUFFLE, SZIP,
    ZSTD,
};
use hyperslab_engine::{Error, Result};
use hyperslab_format::message::Filter;

/// The names that files store for the built-in filters.
pub const NAMES: [(u16, &str); 14] = [
    (DEFLATE, "deflate"),
    (SHUFFLE, "shuffle"),
    (FLETCHER32, "fletcher32"),
    (SZIP, "szip"),
    (NBIT, "nbit"),
    (SCALE_OFFSET, "scaleoffset"),
    (LZO, "lzo"),
    (BZIP2, "bzip2"),
    (LZF, "lzf"),
    (BLOSC, "blosc"),
    (LZ4, "lz4"),
    (BITSHUFFLE, "bitshuffle"),
    (ZSTD, "zstd"),
    (BLOSC2, "blosc2"),
];
/// The codecs inside these filters, by their numbers there.
const BLOSC_CODECS: [(u32, &str); 6] =
    [(0, "blosclz"), (1, "lz4"), (2, "lz4hc"), (3, "snappy"), (4, "zlib"), (5, "zstd")];
const BITSHUFFLE_CODECS: [(u32, &str); 2] = [(2, "lz4"), (3, "zstd")];
const ZSTD_LEVELS: RangeInclusive<i64> = -(1 << 17)..=22;
/// The nearest-neighbour method, on blocks of 8 pixels.
const SZIP_DEFAULTS: [u32; 2] = [32, 8];

/// How the elements of a chunk are rearranged before compression. It often makes numbers compress much better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// They stay as they are.
    None = 0,
    /// The first bytes of all elements come first, then the second bytes, and so on.
    Bytes = 1,
    /// The same, bit by bit.
    Bits = 2,
}

/// A number, or how to show something else that was given in its place.
pub type Level = std::result::Result<i64, String>;

fn name_in<N: PartialEq>(names: &[(N, &'static str)], number: N) -> Option<&'static str> {
    names.iter().find(|(known, _)| *known == number).map(|&(_, name)| name)
}

/// A filter with the user's options as its parameters. The engine completes them.
pub fn filter(id: u16, options: &[u32]) -> Filter {
    let name = name_in(&NAMES, id).unwrap_or_default().into();
    Filter { id, optional: id != FLETCHER32, name, params: options.into() }
}

/// The filters that shuffle, and compress with the codec `name`. Without `shuffle`, only Blosc does so.
pub fn pipeline(name: Option<&str>, level: Option<Level>, shuffle: Option<Shuffle>) -> Result<Vec<Filter>> {
    let codec = name.map(|name| by_name(name, level, shuffle)).transpose()?;
    let shuffler = match shuffle {
        _ if codec.as_ref().is_some_and(|codec| matches!(codec.id, BLOSC | BLOSC2 | BITSHUFFLE)) => None,
        Some(Shuffle::Bytes) => Some(filter(SHUFFLE, &[])),
        Some(Shuffle::Bits) => Some(filter(BITSHUFFLE, &[0, 0])),
        Some(Shuffle::None) | None => None,
    };
    Ok(shuffler.into_iter().chain(codec).collect())
}

fn by_name(name: &str, given: Option<Level>, shuffle: Option<Shuffle>) -> Result<Filter> {
    let level = |default: u32, allowed: RangeInclusive<i64>| match &given {
        None => Ok(default),
        Some(Ok(level)) if allowed.contains(level) => Ok(*level as u32),
        Some(other) => {
            let (shown, (least, most)) =
                (other.as_ref().map_or_else(Clone::clone, i64::to_string), allowed.into_inner());
            Err(Error::invalid(format!("The {name} level must be from {least} to {most}, not {shown}")))
        }
    };
    let (family, inner) = name.split_once(':').unwrap_or((name, ""));
    let inner = if inner.is_empty() { "lz4" } else { inner };
    if let ("blosc" | "blosc2", Some(&(codec, _))) = (family, BLOSC_CODECS.iter().find(|it| it.1 == inner))
        && name != "blosc2:snappy"
    {
        let options = [0, 0, 0, 0, level(5, 0..=9)?, shuffle.unwrap_or(Shuffle::Bytes) as u32, codec];
        return Ok(filter(if family == "blosc" { BLOSC } else { BLOSC2 }, &options));
    }
    Ok(match name {
        "gzip" => filter(DEFLATE, &[level(4, 0..=9)?]),
        "zstd" => filter(ZSTD, &[level(3, ZSTD_LEVELS)?]),
        "bzip2" => filter(BZIP2, &[level(9, 1..=9)?]),
        "lzo" => filter(LZO, &[level(1, 1..=9)?]),
        "bitshuffle:zstd" => filter(BITSHUFFLE, &[0, 3, level(3, ZSTD_LEVELS)?]),
        "szip" | "lzf" | "lz4" | "bitshuffle" | "bitshuffle:lz4" if given.is_some() => {
            return Err(Error::invalid(format!("The {name} filter accepts no options")));
        }
        "szip" => filter(SZIP, &SZIP_DEFAULTS),
        "lzf" => filter(LZF, &[]),
        "lz4" => filter(LZ4, &[0]),
        "bitshuffle" => filter(BITSHUFFLE, &[0, 0]),
        "bitshuffle:lz4" => filter(BITSHUFFLE, &[0, 2]),
        _ => {
            return Err(Error::invalid(format!(
                "Compression filter \"{name}\" is unavailable. The names are gzip, lzf, szip, zstd, lz4, bzip2, \
                 lzo, bitshuffle[:lz4|zstd], blosc[:codec] and blosc2[:codec]"
            )));
        }
    })
}

/// A short label for a stored filter, such as "gzip(4)" or "blosc2:zstd(5)".
pub fn describe(filter: &Filter) -> String {
    let Some(name) = name_in(&NAMES, filter.id) else {
        let stored = String::from_utf8_lossy(&filter.name);
        let name = stored.split(';').next().filter(|name| !name.is_empty()).unwrap_or("filter");
        return format!("{name}#{}", filter.id);
    };
    let inner = |names, codec: u32| name_in(names, codec).map_or_else(|| codec.to_string(), String::from);
    match (filter.id, &filter.params[..]) {
        (BLOSC | BLOSC2, &[_, _, _, _, level, _, codec, ..]) => {
            format!("{name}:{}({level})", inner(&BLOSC_CODECS[..], codec))
        }
        (BITSHUFFLE, &[_, _, _, _, codec @ 1..=u32::MAX, ..]) => {
            format!("{name}:{}", inner(&BITSHUFFLE_CODECS[..], codec))
        }
        (DEFLATE, [level, ..]) => format!("gzip({})", level.cast_signed()),
        (ZSTD | BZIP2, [level, ..]) => format!("{name}({})", level.cast_signed()),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stages(name: &str, level: Option<i64>, shuffle: Option<Shuffle>) -> Vec<(u16, Vec<u32>)> {
        let filters = pipeline(Some(name), level.map(Ok), shuffle).unwrap();
        filters.into_iter().map(|filter| (filter.id, filter.params)).collect()
    }

    #[test]
    fn a_shuffle_is_a_filter_unless_the_codec_has_its_own() {
        assert_eq!(stages("gzip", None, Some(Shuffle::Bytes)), [(2, vec![]), (1, vec![4])]);
        assert_eq!(stages("lzf", None, Some(Shuffle::Bits)), [(32008, vec![0, 0]), (32000, vec![])]);
        assert_eq!(stages("bitshuffle:lz4", None, Some(Shuffle::Bytes)), [(32008, vec![0, 2])]);
        assert_eq!(stages("blosc", None, None), [(32001, vec![0, 0, 0, 0, 5, 1, 1])]);
        assert_eq!(stages("blosc2:zstd", Some(9), Some(Shuffle::Bits)), [(32026, vec![0, 0, 0, 0, 9, 2, 5])]);
    }

    #[test]
    fn refusals_say_what_is_allowed() {
        let refusal = |name, level| pipeline(Some(name), level, None).unwrap_err().to_string();
        assert_eq!(refusal("gzip", Some(Ok(10))), "The gzip level must be from 0 to 9, not 10");
        assert_eq!(refusal("lzo", Some(Err("'x'".into()))), "The lzo level must be from 1 to 9, not 'x'");
        assert_eq!(refusal("lz4", Some(Ok(1))), "The lz4 filter accepts no options");
        for name in ["", "zip", "gzip:lz4", "blosc:gzip", "blosc2:snappy"] {
            assert!(refusal(name, None).contains("The names are gzip, "), "{name}");
        }
    }

    #[test]
    fn labels_show_the_inner_codec_and_the_level() {
        let label = |name, level| describe(&pipeline(Some(name), Some(Ok(level)), None).unwrap()[0]);
        assert_eq!([label("zstd", -5), label("gzip", 1)], ["zstd(-5)", "gzip(1)"]);
        assert_eq!(label("blosc2:lz4hc", 7), "blosc2:lz4hc(7)");
        assert_eq!(describe(&filter(BITSHUFFLE, &[0, 4, 2, 0, 3])), "bitshuffle:zstd");
        assert_eq!(describe(&filter(BLOSC, &[2, 2])), "blosc");
        assert_eq!(
            describe(&Filter { name: b"zfp; see its page".into(), ..filter(32013, &[]) }),
            "zfp#32013"
        );
        assert_eq!(describe(&filter(40000, &[])), "filter#40000");
    }
}
