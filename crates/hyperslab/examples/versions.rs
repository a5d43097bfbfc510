//! Keeps three versions of a dataset, which share the chunks that are equal. Set `EXAMPLE_FILE` to keep the file.

use hyperslab::ndarray::{Array1, s};
use hyperslab::{File, Result};

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = std::env::var_os("EXAMPLE_FILE").map_or(folder.path().join("example.h5"), Into::into);

    let file = File::create(&path)?;
    let history = file.history()?;
    history.stage("monday", |version| {
        let prices = Array1::range(0.0, 5000.0, 1.0);
        version.new_dataset("prices").chunks([1000]).compression("gzip").create_from(&prices).map(drop)
    })?;
    history.stage("tuesday", |version| version.dataset("prices")?.write_slice(s![..2], &[-1.0, -2.0]))?;
    history.stage("wednesday", |version| version.dataset("prices")?.append(&[0.25]))?;
    file.close()?;

    let history = File::open(&path)?.history()?;
    for name in history.names()? {
        let prices: Array1<f64> = history.version(&name)?.dataset("prices")?.read()?;
        println!("{name}: {} prices, with the sum {}", prices.len(), prices.sum());
    }
    Ok(())
}
