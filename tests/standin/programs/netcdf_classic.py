"""h5netcdf writes the classic model and enums through the low-level modules."""

import h5netcdf
import numpy as np

with h5netcdf.File("out.h5", "w", format="NETCDF4_CLASSIC") as file:
    file.dimensions = {"x": 3}
    file.attrs["title"], file.attrs["empty"] = "größe", ""
    file.create_variable("letters", ("x",), "S1")[:] = np.array([b"a", b"b", b"c"])
    file.create_variable("x", ("x",), "f4", data=[1, 2, 3], compression="gzip")
with h5netcdf.File("out.h5", "a") as file:
    print(dict(file.attrs), file["letters"][:], file["letters"].dimensions, file["x"].filters())
