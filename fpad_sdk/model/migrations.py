"""Bringing the description in an older model file up to the current format. The networks stay as they are."""

from typing import Any


def migrated(description: dict[str, Any], version: int) -> dict[str, Any]:
    """The contents of `model.json`, which a file of this format `version` held, in the current format."""
    if version == 1:
        for reader in description["readers"]:
            gate = reader.pop("familiarity")
            reader["gates"] = [{"role": "familiarity", "pooling": "mean-logit", **gate}] if gate else []
    if version <= 2:
        # Their patches lay a few pixels from where the graph puts them, so their evidence is marked.
        for pipeline in description["pipelines"]:
            pipeline["mask_revision"] = 3
        for reader in description["readers"]:
            for gate in reader["gates"]:
                gate["degraded"] = gate["role"] == "quality"
            if reader.get("measured"):
                reader["measured"]["outdated"] = True
    return description
