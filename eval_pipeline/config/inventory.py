"""The worked example's stock."""

from typing import Literal

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt

from eval_pipeline.reading.validation import Text, UserModel


class InventoryConfig(UserModel):
    path: str | None = None
    """CSV, xlsx, Parquet or JSON listings. Without it, stock is generated."""
    columns: dict[str, Text] = {}
    """Attribute name to the file's column, where they differ."""
    constants: dict[str, JsonValue] = {}
    decimal: Literal[".", ","] | None = None
    vehicles: int = Field(2500, ge=1, le=1_000_000)
    seed: int = 7
    embedding: Literal["minilm", "titan"] = "minilm"
    region: str | None = None
    min_rows: PositiveInt = 1
    max_age_hours: PositiveFloat = 24
