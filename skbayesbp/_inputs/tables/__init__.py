"""Read a user's table as numbers: level codes for categories, and NaN for gaps."""

from skbayesbp._inputs.tables.columns import Table, as_table, with_cells
from skbayesbp._inputs.tables.schema import CategoricalFeatures, Schema

__all__ = ["CategoricalFeatures", "Schema", "Table", "as_table", "with_cells"]
