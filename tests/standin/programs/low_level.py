"""Files, types, selections, transfers and references through the low-level modules."""

import h5py
import numpy as np
from h5py import h5a, h5d, h5ds, h5f, h5g, h5i, h5o, h5p, h5r, h5s, h5t, h5z

CONSTANTS = """CHUNKED FILL_TIME_NEVER ACC_EXCL ACC_SWMR_READ CLOSE_STRONG LIBVER_LATEST DATASET ATTR
    TYPE_DATASET DATASET_REGION SELECT_NOTA NULL COMPLEX SO_INT UNLIMITED"""
for module in (h5py.h5, h5d, h5f, h5i, h5o, h5p, h5r, h5s, h5t, h5z):
    for name in CONSTANTS.split():
        if isinstance(getattr(module, name, None), int):
            print(module.__name__, name, int(getattr(module, name)))

fid = h5f.create(b"out.h5")
group = h5g.create(fid, b"g")
dcpl = h5p.create(h5p.DATASET_CREATE)
dcpl.set_chunk((2, 3))
dcpl.set_shuffle()
dcpl.set_deflate(3)
dcpl.set_fill_value(np.array(-1, "i4"))
grid = h5d.create(group, b"grid", h5t.STD_I16BE, h5s.create_simple((4, 6), (h5s.UNLIMITED, 6)), dcpl)
grid.write(h5s.ALL, h5s.ALL, np.arange(24.0).reshape(4, 6))
grid.set_extent((6, 6))
h5d.create(group, b"twin", grid.get_type(), grid.get_space(), grid.get_create_plist())

for op in (h5s.SELECT_SET, h5s.SELECT_OR, h5s.SELECT_AND, h5s.SELECT_XOR, h5s.SELECT_NOTB, h5s.SELECT_NOTA):
    space = grid.get_space()
    space.select_hyperslab((0, 1), (2, 2), (2, 3), (1, 2))
    space.select_hyperslab((1, 2), (4, 3), op=op)
    memory = h5s.create_simple((40,))
    memory.select_hyperslab((1,), (space.get_select_npoints(),), (2,))
    grid.read(memory, space, out := np.zeros(40, "i8"))
    print(space.get_select_bounds(), out.tolist())
space.select_elements([(5, 5), (0, 0)])
grid.write(h5s.create_simple((2,)), space, np.array([70, 80]))
grid.read(h5s.ALL, space, out := np.zeros((6, 6), "f4"))
print(out.tolist())

region = h5r.create(group, b"grid", h5r.DATASET_REGION, space)
print(h5r.get_region(region, fid).get_select_elem_pointlist(), h5r.get_name(region, fid))
print(h5o.get_info(h5r.dereference(region, fid)).addr == h5o.get_info(grid).addr, h5i.get_name(group))

record = h5t.create(h5t.COMPOUND, 12)
record.insert(b"b", 8, h5t.NATIVE_UINT16)
record.insert(b"a", 0, h5t.IEEE_F64LE)
record.commit(fid, b"record")
attribute = h5a.create(grid, b"pair", record, h5s.create_simple((2,)))
attribute.write(np.array([(1, 2.5), (3, 4.5)], record.dtype))
h5a.open(grid, b"pair").read(out := np.zeros(2, record.dtype))
print(out, record.get_member_offset(0), record.committed(), h5a.exists(grid, b"other"))
print(h5t.py_create("<f8") == h5t.IEEE_F64LE, h5t.STD_I8LE == h5t.STD_U8LE, h5ds.is_scale(grid))

source = h5s.create_simple((6, 6))
source.select_hyperslab((1, 0), (1, 6))
dcpl = h5p.create(h5p.DATASET_CREATE)
dcpl.set_virtual(h5s.create_simple((6,)), b".", b"/g/grid", source)
print(h5py.Dataset(h5d.create(fid, b"row", h5t.NATIVE_INT32, h5s.create_simple((6,)), dcpl))[:])
h5i.get_file_id(grid).close()
print(bool(grid.valid), list(group))
h5py.File(fid).close()

for limits in ((), (0, 0), (20, 20), (4, 6), (1 << 16, 6)):
    try:
        dcpl.set_attr_phase_change(*limits)
    except ValueError:
        print("refused")
    print(dcpl.get_attr_phase_change())
