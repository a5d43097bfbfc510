//! Stores structs in an indexed table, and queries it. Set `EXAMPLE_FILE` to keep the file.

use hyperslab::{File, IndexKind, Result, record};

record! {
    #[derive(Debug)]
    struct Event {
        id: u64,
        energy: f32,
        position: [f64; 2],
        detector: String,
        is_valid: bool,
    }
}

fn event(id: u64) -> Event {
    Event {
        id,
        energy: (id * 7919 % 10_000) as f32 / 8.0,
        position: [id as f64, -0.5],
        detector: ["north", "south", "east"][id as usize % 3].into(),
        is_valid: id % 10 != 1,
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = std::env::var_os("EXAMPLE_FILE").map_or(folder.path().join("example.h5"), Into::into);

    let file = File::create(&path)?;
    let events = file.new_dataset("events").compression("blosc:lz4").string_bytes(8).create_table()?;
    events.append(&(0..20_000).map(event).collect::<Vec<_>>())?;
    events.create_index("energy", IndexKind::Sorted)?;
    file.close()?;

    let events = File::open(&path)?.table::<Event>("events")?;
    let query = events.query("(energy > least) & (detector == 'north') & is_valid").bind("least", 1249.0);
    for event in query.rows()? {
        println!("{} {}", event.id, event.energy);
    }
    Ok(())
}
