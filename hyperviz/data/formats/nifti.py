"""NIfTI images, and the label image that divides them into regions."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyperviz.data.formats.text import opening
from hyperviz.data.limits import MAX_IMAGE_VALUES, MAX_REGIONS, MAX_TIME_POINTS
from hyperviz.errors import InputError

Image = Any  # nibabel's, which is imported only for cohorts of images


def is_image(file: str) -> bool:
    return file.lower().endswith((".nii", ".nii.gz"))


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    try:
        yield
    except (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError) as error:
        raise InputError(f"{path} is not a whole NIfTI image. Copy or export it again.") from error


def read_image(path: Path, dimensions: int) -> Image:
    """Return a 3-D or 4-D image in memory, with 0 where it has no value."""
    import nibabel

    with opening(path):
        path.stat()
    with _decoding(path):
        image = nibabel.Nifti1Image.from_image(nibabel.load(path))
    shape = image.shape[:3] if image.shape[3:] == (1,) else image.shape
    if len(shape) != dimensions:
        raise InputError(
            f"{path} has {len(shape)} dimensions, and needs {dimensions}. Check that it is the "
            "right image."
        )
    if prod(shape) > MAX_IMAGE_VALUES or max(shape) > MAX_TIME_POINTS:
        raise InputError(
            f"{path} is {' x '.join(map(str, shape))}, and hyperviz takes images of up to "
            f"{MAX_IMAGE_VALUES:,} values and {MAX_TIME_POINTS:,} volumes. Resample it, or extract "
            "its series with another tool."
        )
    with _decoding(path):
        values = image.get_fdata(dtype=np.float32).reshape(shape)
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
        return nibabel.Nifti1Image(values, image.affine, image.header)


class LabelImage:
    """An atlas in which each voxel holds its region's code, or 0."""

    def __init__(self, path: Path) -> None:
        self.path, self._image = path, read_image(path, 3)
        labels = np.asarray(self._image.dataobj)
        self.codes = np.unique(labels[labels != 0])
        if (self.codes % 1).any() or not 0 < len(self.codes) <= MAX_REGIONS:
            raise InputError(
                f"{path} is not a label image of up to {MAX_REGIONS:,} regions. Give an atlas in "
                "which each voxel holds its region's whole number."
            )
        self.names = tuple(f"{code:.0f}" for code in self.codes)

    def centres(self) -> pd.DataFrame:
        """Return each region's `x, y, z` in millimetres."""
        from nibabel.affines import apply_affine

        labels = np.asarray(self._image.dataobj)
        places = pd.DataFrame(apply_affine(self._image.affine, np.argwhere(labels)))
        return places.groupby(labels[labels != 0]).mean().round(1).set_axis(list("xyz"), axis=1)

    def on_grid_of(self, image: Image, file: Path) -> np.ndarray:
        """Return, for each voxel of `image`, its region's position in `codes` plus 1, or 0."""
        from nilearn.image import resample_img

        apart = InputError(
            f"{file} and the atlas {self.path} do not overlap. Bring both to one template space."
        )
        try:
            labels = resample_img(
                self._image,
                image.affine,
                image.shape[:3],
                interpolation="nearest",
                force_resample=True,
                copy_header=True,
            ).get_fdata()
        except ValueError as error:
            raise apart from error
        if not labels.any():
            raise apart
        return np.where(labels != 0, np.searchsorted(self.codes, labels) + 1, 0).astype(np.int16)
