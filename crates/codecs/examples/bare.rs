//! Times filters alone on all cores, with no file and no new memory: the limit that the benchmarks show.
//!
//! `bare decode|encode CHUNK_BYTES ID,PARAM,... ...` takes stored chunks on its input, each after its
//! little-endian 64-bit size, and prints the least number of seconds for all of them.

use std::error::Error;
use std::io::Read;
use std::time::{Duration, Instant};

use hyperslab_codecs::Result;

const REPEATS: usize = 3;

/// An identifier and its parameters.
type Filter = (u16, Vec<u32>);

fn decode(filters: &[Filter], stored: &[u8], buffers: &mut [Vec<u8>; 2]) -> Result<usize> {
    let mut size = None;
    for (id, params) in filters.iter().rev() {
        let [last, next] = buffers;
        size = Some(hyperslab_codecs::decode(*id, params, size.map_or(stored, |size| &last[..size]), next)?);
        buffers.swap(0, 1);
    }
    Ok(size.unwrap_or_default())
}

fn encode(filters: &[Filter], data: &[u8], buffers: &mut [Vec<u8>; 2]) -> Result<usize> {
    for (stage, (id, params)) in filters.iter().enumerate() {
        let [last, next] = buffers;
        hyperslab_codecs::encode(*id, params, if stage == 0 { data } else { last }, next)?;
        buffers.swap(0, 1);
    }
    Ok(buffers[0].len())
}

fn parse_filter(text: &str) -> std::result::Result<Filter, Box<dyn Error>> {
    let numbers = text.split(',').map(str::parse).collect::<std::result::Result<Vec<u32>, _>>()?;
    Ok((numbers[0].try_into()?, numbers[1..].to_vec()))
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [direction, chunk_bytes, filters @ ..] = &arguments[..] else {
        return Err("usage: bare decode|encode CHUNK_BYTES ID,PARAM,... ...".into());
    };
    let filters =
        filters.iter().map(|text| parse_filter(text)).collect::<std::result::Result<Vec<_>, _>>()?;
    let room = chunk_bytes.parse::<usize>()? + (1 << 16);
    let new_buffers = || [vec![0; room], vec![0; room]];

    let (mut input, mut chunks, mut size) = (std::io::stdin().lock(), Vec::new(), [0; 8]);
    let mut buffers = new_buffers();
    while input.read_exact(&mut size).is_ok() {
        let mut chunk = vec![0; u64::from_le_bytes(size).try_into()?];
        input.read_exact(&mut chunk)?;
        if direction == "encode" {
            let size = decode(&filters, &chunk, &mut buffers)?;
            chunk = buffers[0][..size].to_vec();
        }
        chunks.push(chunk);
    }

    // Every core does all of the work, so that few chunks, or one, are no handicap.
    let run = if direction == "encode" { encode } else { decode };
    let least = || -> Result<Duration> {
        let (mut buffers, mut least) = (new_buffers(), Duration::MAX);
        for _ in 0..REPEATS {
            let start = Instant::now();
            chunks.iter().try_for_each(|chunk| run(&filters, chunk, &mut buffers).map(drop))?;
            least = least.min(start.elapsed());
        }
        Ok(least)
    };
    let cores = std::thread::available_parallelism()?.get();
    let mut passes_a_second = 0.0;
    std::thread::scope(|scope| -> std::result::Result<(), Box<dyn Error>> {
        for thread in (0..cores).map(|_| scope.spawn(least)).collect::<Vec<_>>() {
            passes_a_second += 1.0 / thread.join().map_err(|_| "a thread failed")??.as_secs_f64();
        }
        Ok(())
    })?;
    println!("{}", 1.0 / passes_a_second);
    Ok(())
}
