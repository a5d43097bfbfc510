"""What libhdf5's H5DS makes of a file's dimension scales."""

import h5py


def datasets_of(file):
    found = []
    file.visititems(lambda _, item: found.append(item) if isinstance(item, h5py.Dataset) else None)
    return found


def attachments(path):
    """The user, the axis and the scale of each, once both sides have been found to agree."""
    with h5py.File(path) as file:
        datasets = datasets_of(file)
        by_users, by_scales = [], []
        for dataset in datasets:
            for axis, scales in enumerate(dataset.attrs.get("DIMENSION_LIST", ())):
                for scale in (file[reference] for reference in scales):
                    assert h5py.h5ds.is_attached(dataset.id, scale.id, axis)
                    by_users.append((dataset.name, axis, scale.name))
            for user, axis in dataset.attrs.get("REFERENCE_LIST", ()):
                by_scales.append((file[user].name, axis, dataset.name))
    assert sorted(by_users) == sorted(by_scales)
    return sorted(by_users)


def assert_h5py_can_detach_all(path):
    scrap = path.with_suffix(".scrap")
    scrap.write_bytes(path.read_bytes())
    with h5py.File(scrap, "r+") as file:
        for user, axis, scale in attachments(path):
            file[user].dims[axis].detach_scale(file[scale])
    assert attachments(scrap) == []
