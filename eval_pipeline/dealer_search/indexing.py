"""Builds the LanceDB table, embedding only text that it has not seen."""

import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock

from eval_pipeline.common.digests import digest
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.dealer_search.embedding import embed
from eval_pipeline.dealer_search.inventory import Inventory
from eval_pipeline.dealer_search.stock import INDEX_KEY, TABLE, IndexVersion, connect
from eval_pipeline.evaluation.plan import DataSnapshot
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store

_DESCRIBED = ["make", "model", "body_type", "fuel_type", "transmission", "year", "mileage", "description"]
# Old versions stay readable this long, for evaluations that pinned them.
_KEEP_VERSIONS = timedelta(days=90)


def _search_text(vehicle: dict[str, Any]) -> str:
    """Leaves out price and auction times, which change often and which filters handle better."""
    if (mileage := vehicle["mileage"]) is not None:
        vehicle["mileage"] = f"{'low' if mileage < 30_000 else 'average' if mileage < 80_000 else 'high'} mileage"
    return ", ".join(str(vehicle[name]) for name in _DESCRIBED if vehicle[name] is not None) or "vehicle"


def _known_vectors(previous: IndexVersion) -> dict[str, Any]:
    rows = previous.open().search().select(["search_text", "vector"]).limit(None).to_arrow()
    vectors = rows["vector"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    return dict(zip(rows["search_text"].to_pylist(), vectors, strict=True))


def _write(uri: str, stock: pa.Table, config: InventoryConfig, known: dict[str, Any]) -> tuple[int, int]:
    from lancedb.index import FTS, BTree

    texts = [_search_text(vehicle) for vehicle in stock.select(_DESCRIBED).to_pylist()]
    # Sorted by length, since each batch is padded to its longest text.
    if new := sorted(set(texts) - known.keys(), key=lambda text: (len(text), text)):
        known |= zip(new, embed(new, config.embedding, config.region), strict=True)
    vectors = np.array([known[text] for text in texts])
    rows = stock.append_column("search_text", pa.array(texts)).append_column(
        "vector", pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    )
    table = connect(uri).create_table(TABLE, rows, mode="overwrite")
    table.create_index("search_text", config=FTS())
    for column in ("vehicle_id", "price"):
        table.create_index(column, config=BTree())
    table.optimize(cleanup_older_than=_KEEP_VERSIONS)
    return table.version, len(new)


def refresh_index(inventory: Inventory, config: InventoryConfig, store: Store) -> tuple[DataSnapshot, int]:
    """The new pinned version, and how many texts were embedded for it."""
    uri, index_digest = store.locate(keys.INDEX), digest(inventory.digest, config.embedding)
    with FileLock(Path(tempfile.gettempdir(), f"eval-pipeline-{digest(uri)[:16]}.lock")):
        last = store.latest(keys.SNAPSHOTS, DataSnapshot)
        previous = IndexVersion(**last.context[INDEX_KEY] | {"uri": uri}) if last else None
        if last and previous and last.digest == index_digest:
            version, embedded = previous.version, 0
        else:
            known = _known_vectors(previous) if previous and previous.embedding == config.embedding else {}
            version, embedded = _write(uri, inventory.table(store), config, known)
        pinned = IndexVersion(
            uri=uri, version=version, as_of=inventory.as_of, embedding=config.embedding, region=config.region
        )
        snapshot = DataSnapshot(digest=index_digest, as_of=inventory.as_of, context={INDEX_KEY: pinned.model_dump()})
        store.push(keys.SNAPSHOTS, snapshot)
    return snapshot, embedded
