use std::fmt::Debug;

use hyperslab::ndarray::{
    Array, Array1, Array3, ArrayD, Ix1, Ix2, NewAxis, Slice, SliceInfoElem, arr0, array, s,
};
use hyperslab::{ErrorKind, File, OwnedElement, Result};

use crate::{assert_refused, new_file};

fn cube() -> Array3<i32> {
    Array::from_shape_fn((5, 6, 7), |(z, y, x)| (100 * z + 10 * y + x) as i32)
}

#[test]
fn slices_pick_what_ndarray_picks() -> Result<()> {
    let ((_place, file), mut model) = (new_file(), cube());
    let dataset = file.new_dataset("cube").chunks([2, 4, 3]).compression("zstd").create_from(&model)?;
    for start in -7..=7 {
        for (end, step) in [None, Some(0), Some(3), Some(-2), Some(7)].into_iter().zip([-3, 1, -1, 2, -2]) {
            let slice = s![1..;2, -2, NewAxis, Slice::new(start, end, step)];
            assert_eq!(dataset.read_slice::<i32, _>(slice)?, model.slice(slice), "{slice:?}");
            let new = model.slice(slice).mapv(|value| value + 1000);
            dataset.write_slice(slice, &new)?;
            model.slice_mut(slice).assign(&new);
        }
    }
    assert_eq!(dataset.read::<i32, _>()?, model);
    Ok(())
}

#[test]
fn slices_and_shapes_that_do_not_fit_are_errors() -> Result<()> {
    let (_place, file) = new_file();
    let dataset = file.create_dataset("cube", &cube())?;
    for outside in [s![5, .., ..], s![-6, .., ..], s![0, ..7, ..], s![0, .., -8..]] {
        assert!(matches!(dataset.read_slice::<i32, _>(outside).unwrap_err().kind(), ErrorKind::OutOfRange));
    }
    assert_refused(dataset.read_slice::<i32, _>(s![.., ..]), "2 indexes were given for 3 axes");
    assert_refused(
        dataset.read_slice::<i32, _>(&[SliceInfoElem::Slice { start: 0, end: None, step: 0 }; 3][..]),
        "zero",
    );
    assert_refused(dataset.read::<i32, Ix2>(), "does not have 2 axes");
    assert_refused(dataset.write(cube().t()), "cannot be written");
    assert_refused(dataset.append(&cube()), "file.h5:/cube");
    assert_eq!(dataset.read::<i32, _>()?, cube());
    Ok(())
}

#[test]
fn every_element_comes_back() -> Result<()> {
    fn check<T: OwnedElement + PartialEq + Debug>(values: [T; 2]) -> Result<()> {
        let ((place, file), values) = (new_file(), Array1::from_iter(values));
        file.create_dataset("x", values.slice(s![..;-1]))?.set_attr_array("x", &values)?;
        file.close()?;
        let dataset = File::open(place.path())?.dataset("x")?;
        assert_eq!(dataset.read_slice::<T, _>(s![..;-1])?, values);
        assert_eq!(dataset.attr_array::<T, _>("x")?, values);
        Ok(())
    }
    check([i8::MIN, i8::MAX])?;
    check([0, u64::MAX])?;
    check([f32::MIN_POSITIVE, f32::INFINITY])?;
    check([true, false])?;
    check([String::new(), "größe".into()])?;
    check([[[1_u16, 2], [3, 4]], [[5, 6], [7, 8]]])?;
    check([["a", "b"].map(String::from), ["", "d"].map(String::from)])
}

#[test]
fn a_loss_is_refused_and_writes_nothing() -> Result<()> {
    let (_place, file) = new_file();
    let numbers = file.create_dataset("numbers", &[1_i16, -300])?;
    assert_refused(numbers.write(&[7, 40_000]), "40000");
    assert_refused(numbers.write(&[7.0, 0.5]), "0.5");
    assert_refused(numbers.write(&["7", "8"]), "cannot convert");
    assert_refused(numbers.read::<i8, Ix1>(), "-300");
    assert_refused(numbers.read::<u64, Ix1>(), "-300");
    assert_eq!(numbers.read::<f32, _>()?, array![1.0, -300.0]);

    let fixed = file.new_dataset("fixed").string_bytes(2).create_from(&["a", "é"])?;
    assert_refused(fixed.write(&["b", "abc"]), "only 2 fit");
    assert_eq!(fixed.read::<String, _>()?, array!["a", "é"]);
    assert_refused(file.create_dataset("nul", &["a\0b"]), "NUL");
    file.set_attr("half", 0.5)?;
    assert_refused(file.attr::<i32>("half"), "0.5");
    assert_eq!(file.names()?, ["fixed", "numbers"]);
    Ok(())
}

#[test]
fn a_dataset_grows_with_its_fill_value() -> Result<()> {
    let (_place, file) = new_file();
    let dataset = file.new_dataset("x").shape([0, 2]).max_shape([None, Some(3)]).fill_value(-1).create()?;
    dataset.append(&array![[1, 2]])?;
    dataset.resize([2, 3])?;
    assert_refused(dataset.append(&array![[1, 2]]), "cannot be appended");
    assert_refused(dataset.resize([2, 4]), "file.h5:/x");
    assert_eq!(dataset.read::<i32, _>()?, array![[1, 2, -1], [-1, -1, -1]]);
    assert_eq!((dataset.max_shape()?, dataset.chunks()?), (vec![None, Some(3)], Some(vec![1024, 2])));
    let words = file.new_dataset("words").shape([2]).fill_value("none").create()?;
    words.write_slice(s![0], &arr0("some"))?;
    assert_eq!(words.read::<String, _>()?, array!["some", "none"]);
    Ok(())
}

#[test]
fn the_builder_refuses_what_cannot_be_stored() -> Result<()> {
    let (_place, file) = new_file();
    let new = || file.new_dataset::<String>("x");
    assert_refused(new().shape([4]).compression("zip").create(), "The names are");
    assert_refused(new().shape([4]).level(3).create(), "needs a codec");
    assert_refused(new().shape([4]).chunks([5]).create(), "pass the maximum");
    assert_refused(new().shape([4]).chunks([0]).create(), "do not fit");
    assert_refused(new().shape([4]).max_shape([None, None]).create(), "does not fit");
    assert_refused(new().shape([4]).string_bytes(0).create(), "size");
    assert_refused(new().shape([1; 33]).create(), "32");
    assert_refused(new().compression("gzip").create(), "do not fit");
    assert_refused(new().shape([4]).create_from(&[String::new()]), "not that of the values");
    assert_refused(new().create_table(), "records");
    assert!(file.names()?.is_empty());

    let vast = file.new_dataset::<f64>("vast").shape([1 << 30, 1 << 30]).compression("lzf").create()?;
    assert!(vast.read::<f64, Ix2>().unwrap_err().is_out_of_memory());
    Ok(())
}

#[test]
fn links_and_attributes_come_and_go() -> Result<()> {
    let (place, file) = new_file();
    let scalar = file.create_dataset("a/b/c", &arr0(5))?;
    file.rename("a/b", "d")?;
    assert_eq!((scalar.path()?.as_deref(), scalar.read_scalar::<u8>()?), (Some("/d/c"), 5));
    assert_refused(file.group("d/c"), "not a group");
    assert_refused(file.create_group("d"), "already exists");
    file.remove("a")?;
    ["one", "two"].into_iter().try_for_each(|name| scalar.set_attr(name, name))?;
    scalar.remove_attr("one")?;
    file.close()?;
    assert_refused(scalar.shape(), "closed");

    let file = File::open(place.path())?;
    assert_eq!((file.names()?, file.dataset("/d/c")?.attr_names()?), (vec!["d".into()], vec!["two".into()]));
    let any_rank: ArrayD<i32> = file.group("d")?.dataset("c")?.read()?;
    assert_eq!(any_rank, arr0(5).into_dyn());
    assert!(matches!(file.remove("d").unwrap_err().kind(), ErrorKind::ReadOnly));
    Ok(())
}

#[test]
fn threads_append_to_one_dataset() -> Result<()> {
    let (_place, file) = new_file();
    let log = file
        .new_dataset::<u32>("log")
        .shape([0])
        .max_shape([None])
        .chunks([64])
        .compression("lz4")
        .create()?;
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let log = &log;
            let block = move |block: u32| Array1::from_iter(100 * block..100 * (block + 1));
            scope.spawn(move || (0..20).for_each(|step| log.append(&block(4 * step + thread)).unwrap()));
        }
    });
    let mut all = log.read::<u32, Ix1>()?.to_vec();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..8000));
    Ok(())
}
