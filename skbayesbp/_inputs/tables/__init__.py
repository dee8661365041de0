"""Read a user's table as numbers: level codes for categories, days for dates, NaN for gaps."""

from skbayesbp._inputs.tables.columns import Table, as_table
from skbayesbp._inputs.tables.learning import CategoricalFeatures, learn_schema
from skbayesbp._inputs.tables.schema import Schema

__all__ = ["CategoricalFeatures", "Schema", "Table", "as_table", "learn_schema"]
