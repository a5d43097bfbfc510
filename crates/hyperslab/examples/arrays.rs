//! Appends compressed frames, each with its time, and reads part of them. Set `EXAMPLE_FILE` to keep the file.

use hyperslab::ndarray::{Array1, Array3, s};
use hyperslab::{File, Result, Shuffle};

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = std::env::var_os("EXAMPLE_FILE").map_or(folder.path().join("example.h5"), Into::into);

    let file = File::create(&path)?;
    let scan = file.create_group("scan")?;
    scan.set_attr("sample", "α-quartz")?;
    scan.set_attr_array("centre", &[23.5, 31.5])?;
    scan.create_dataset("operators", &["Ada", "Émilie"])?;
    scan.create_dataset("shutter", &[true, false, true])?;
    let frames = scan
        .new_dataset::<u16>("frames")
        .shape([0, 48, 64])
        .max_shape([None, Some(48), Some(64)])
        .compression("gzip")
        .shuffle(Shuffle::Bytes)
        .fill_value(u16::MAX)
        .create()?;
    let times = scan.new_dataset::<f64>("times").shape([0]).max_shape([None]).create()?;
    times.make_scale("seconds")?;
    frames.attach_scale(0, &times)?;
    frames.set_axis_label(0, "time")?;

    for number in 0..10 {
        let frame = Array3::from_shape_fn((1, 48, 64), |(_, y, x)| (1000 * number + x * y) as u16);
        // No reader ever finds a frame without its time, even if this program is killed.
        file.transaction(|| {
            frames.append(&frame)?;
            times.append(&[number as f64 / 4.0])
        })?;
    }
    file.close()?;

    let frames = File::open(&path)?.dataset("scan/frames")?;
    let pixel: Array1<f64> = frames.read_slice(s![..;3, 2, -1])?;
    let times: Array1<f64> = frames.scales(0)?[0].read_slice(s![..;3])?;
    println!("{:?} frames; one pixel is {pixel} at {times} s", frames.shape()?);
    Ok(())
}
