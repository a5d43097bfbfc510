"""Dectris's detectors, by the names that .poni files give them."""

from dataclasses import dataclass

import numpy as np

from .._args.types import Array, Shape


@dataclass(frozen=True)
class Model:
    name: str
    shape: Shape
    pixel: float
    # In pixels: a module, and the gaps between two.
    module: Shape
    gap: Shape
    # A CdTe module has two sensors. These columns from its middle lie between them.
    seam: range

    @property
    def mask(self) -> Array:
        """True for the pixels that do not exist."""
        rows, columns = (
            np.arange(extent) % (module + gap)
            for extent, module, gap in zip(self.shape, self.module, self.gap, strict=True)
        )
        is_seam = np.isin(columns - self.module[1] // 2, self.seam)
        return np.asarray((rows >= self.module[0])[:, None] | (columns >= self.module[1]) | is_seam)


def _family(
    prefix: str, pixel: float, module: Shape, gap: Shape, grids: dict[str, Shape], seam: range = range(0)
) -> list[Model]:
    """`grids` has each size's rows and columns of modules."""
    shapes = {size: np.multiply(grid, np.add(module, gap)) - gap for size, grid in grids.items()}
    return [Model(prefix + size, tuple(shapes[size].tolist()), pixel, module, gap, seam) for size in grids]


_EIGERS: dict[str, Shape] = {"500k": (1, 1), "1M": (2, 1), "4M": (4, 2), "9M": (6, 3), "16M": (8, 4)}
_PILATUSES: dict[str, Shape] = {"300k": (3, 1), "1M": (5, 2), "2M": (8, 3)}
_FOURTH_PILATUSES: dict[str, Shape] = {"1M": (4, 2), "2M": (6, 3), "4M": (8, 4)}

# By their names in lower case.
MODELS = {
    model.name.lower(): model
    for model in (
        *_family("Eiger", 75e-6, (514, 1030), (37, 10), _EIGERS),
        *_family("Eiger2_", 75e-6, (512, 1028), (38, 12), _EIGERS),
        *_family("Eiger2CdTe_", 75e-6, (512, 1028), (38, 12), _EIGERS, range(-1, 1)),
        *_family("Pilatus", 172e-6, (195, 487), (17, 7), _PILATUSES | {"100k": (1, 1), "6M": (12, 5)}),
        *_family("PilatusCdTe", 172e-6, (195, 487), (17, 7), _PILATUSES, range(-1, 2)),
        *_family("Pilatus4_", 150e-6, (255, 513), (20, 7), _FOURTH_PILATUSES),
        *_family("Pilatus4_CdTe_", 150e-6, (255, 513), (20, 7), _FOURTH_PILATUSES, range(1)),
    )
}
