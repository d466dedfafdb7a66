"""Which patches are restyled after which."""

from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.errors import DatasetError
from fpad_sdk.patches import NONE, PatchSet
from fpad_sdk.toolkit.ridges import Rows, rows_at_scale


@frozen(eq=False)
class StyleRoute:
    """The `content` rows take on the look of the `style` rows, which all belong to `reader`.

    `same_class` is False where spoofs take the style of live patches, or the reverse, for want of their own.
    """

    content: Rows
    style: Rows
    reader: int
    same_class: bool = True


def real_rows(patches: PatchSet, rows: Rows) -> Rows:
    """The rows that show a reader as it is."""
    labels = patches.labels[rows]
    real: Rows = rows[~labels["degraded"] & ~labels["generated"]]
    return real


def readers_in(patches: PatchSet, rows: Rows) -> dict[str, int]:
    """The ids of the readers that have real patches among the rows, sorted, each with its index."""
    indices = np.unique(patches.labels["sensor"][real_rows(patches, rows)]).tolist()
    return dict(sorted((patches.sensors[index], index) for index in indices))


def bona_fide(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Live patches, including those that the live-or-spoof loss must not see."""
    found: NDArray[np.bool_] = (labels["live"] != 0) & (labels["material"] == NONE)
    return found


def across_sensors(patches: PatchSet, rows: Rows, target: str | None) -> list[StyleRoute]:
    """From the labelled patches of the other readers to `target`, or else to each reader, at its scale."""
    present = readers_in(patches, rows)
    listed = ", ".join(present) or "none"
    if target is not None and target not in present:
        raise DatasetError(f"Translating to '{target}' needs captures from it. The readers given are: {listed}.")
    routes = []
    for reader in present.values() if target is None else [present[target]]:
        scaled = rows_at_scale(patches, rows, reader)
        labels = patches.labels[scaled]
        own = labels["sensor"] == reader
        for live, alike in ((1, bona_fide(labels)), (0, labels["live"] == 0)):
            # A style carries some of its class, so it comes from the same class wherever the reader has it.
            same_class = bool((own & alike).any())
            if len(content := scaled[~own & (labels["live"] == live)]):
                routes.append(StyleRoute(content, scaled[own & alike if same_class else own], reader, same_class))
    if not routes:
        raise DatasetError(
            f"Translating between readers needs labelled captures of a source reader besides the target. The readers "
            f"given are: {listed}. Add another reader's captures (`--source` in `fpad onboard`)."
        )
    return routes


def across_materials(patches: PatchSet, rows: Rows, target: str | None) -> list[StyleRoute]:
    """Within `target`, or else within each reader: from each material to the others, and from live to live."""
    rows = real_rows(patches, rows)
    labels = patches.labels[rows]
    routes = []
    for reader in np.unique(labels["sensor"]):
        own = labels["sensor"] == reader
        spoof = own & (labels["live"] == 0) & (labels["material"] != NONE)
        materials = np.unique(labels["material"][spoof])
        if len(materials) < 2 or target not in (None, patches.sensors[reader]):
            continue
        for material in materials:
            same = labels["material"] == material
            routes.append(StyleRoute(rows[spoof & same], rows[spoof & ~same], int(reader)))
        # Were only spoofs generated, the detector would learn the generator's noise.
        if len(live := rows[own & (labels["live"] == 1)]):
            routes.append(StyleRoute(live, live, int(reader)))
    if not routes:
        reader = "one reader" if target is None else f"'{target}'"
        raise DatasetError(
            f"Mixing materials needs spoofs of at least two materials from {reader}. Name them in the manifest's "
            "`material` column, or in folders spoof/<material>/."
        )
    return routes
