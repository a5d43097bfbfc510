"""Exact classes, subclasses, attributes of one's own, and automatic chunks."""

from functools import partial

import h5py
import numpy as np


class Recording(h5py.File):
    def __init__(self, path):
        super().__init__(path, "w", libver="latest")
        self.source = path


class Doubled(h5py.Dataset):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)


with Recording("out.h5") as file:
    records = file.create_dataset("a/records", data=np.zeros(2, "i4,f8"))
    file["type"], file["x"] = np.dtype("i2"), [1, 2]
    records.dims[0].attach_scale(file["x"])
    records.note = "mine"
    found = [records, records.parent, records.file, records.attrs, records.dims[0][0], file[records.ref]]
    found += [*file.values(), file.require_group("b"), file.create_dataset_like("like", records)]
    found += [file.id, file["a"].id, records.id, file["type"].id, records.id.get_space()]
    file.visititems(lambda name, item: found.append(item))
    print(*map(type, found), sep="\n")
    print(file.get("x", getclass=True), records.note, file.source, file.libver, Doubled(file["x"].id)[:])
    print(list(Doubled(file["x"].id)), np.asarray(Doubled(file["x"].id)))
    print([h5py.h5z.filter_avail(number) for number in (1, 7, 32000, h5py.h5z.FILTER_MAX)])
    print(isinstance(file, h5py.Group), isinstance(records, h5py.HLObject), h5py.__name__)
    print(file.create_dataset("packed", (300, 200), "u1", compression="gzip", fletcher32=True)._filters)
    for create in (file.create_group, partial(file.create_dataset, data=1), partial(file.__setitem__, obj=1)):
        try:
            create("x")
        except (OSError, ValueError) as error:
            print(str(error).count("(name already exists)"))
    try:
        file["absent/x"]
    except KeyError as error:
        print("open object" in str(error))
    try:
        file.create_dataset("timed", data=1, track_times="no")
    except TypeError:
        print("not a flag")
    del records.attrs["DIMENSION_LIST"], file["x"].attrs["REFERENCE_LIST"]

rng = np.random.default_rng(0)
for _ in range(300):
    shape = tuple(int(10**power) for power in rng.uniform(-0.5, 5, rng.integers(1, 5)))
    print(h5py.filters.guess_chunk(shape, None, int(rng.choice([1, 4, 8, 1000]))))
