"""The stock as it stands, kept in the store for the index to read."""

import hashlib
import time
from datetime import date

import pyarrow as pa
import pyarrow.parquet

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.config.project import Project
from eval_pipeline.dealer_search.attributes import SCHEMA
from eval_pipeline.dealer_search.generated_stock import generate_stock
from eval_pipeline.dealer_search.listings import read_listings
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store


class Inventory(Record):
    digest: str
    as_of: float
    vehicles: int
    unusable: list[str]
    notes: list[str] = []

    @property
    def key(self) -> str:
        return keys.inventory(self.digest)

    def table(self, store: Store) -> pa.Table:
        return pyarrow.parquet.read_table(pa.BufferReader(store.read_bytes(self.key)))


def refresh_inventory(project: Project, config: InventoryConfig, store: Store) -> Inventory:
    if config.path:
        path = project.resolve(config.path)
        (vehicles, unusable, notes), as_of = read_listings(path, config), path.stat().st_mtime
    else:
        vehicles, as_of = generate_stock(config.vehicles, config.seed, date.today()), time.time()
        unusable, notes = [], []
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.Table.from_pylist(vehicles, SCHEMA), sink)
    data = sink.getvalue().to_pybytes()
    inventory = Inventory(
        digest=hashlib.sha256(data).hexdigest(), as_of=as_of, vehicles=len(vehicles), unusable=unusable, notes=notes
    )
    store.write_bytes(inventory.key, data)
    store.push(keys.INVENTORY_VERSIONS, inventory)
    return inventory


def latest_inventory(store: Store) -> Inventory:
    if inventory := store.latest(keys.INVENTORY_VERSIONS, Inventory):
        return inventory
    raise InputError("There is no stock yet. Materialize vehicle_inventory first.")
